package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// carryOver writes into a scratch copy of a backup what a restore must not take back: the audit log of the
// database that it replaces, who has access, and its machines. Rows are copied whole, so a new column needs no change here.
type carryOver struct {
	replaced, backup *Tx
	// unmatched counts the backup's audit entries that have not been found in the replaced database.
	unmatched map[[sha256.Size]byte]int
	// removals are the entries that take roles away, and that the backup lacks.
	removals []v1.AuditEntry
	// forgotten are the clusters with machines that the backup lacks.
	forgotten []v1.ClusterName
}

// newCarryOver reads the backup's log. That may take long, so it is done before the other database is locked.
func newCarryOver(backup *Tx) (*carryOver, error) {
	c := &carryOver{backup: backup, unmatched: map[[sha256.Size]byte]int{}}
	err := backup.each(`SELECT * FROM audit`, nil, func(columns []string, values []any) error {
		c.unmatched[namedRow{columns, values}.auditIdentity()]++
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the backup's audit log: %w", err)
	}
	return c, nil
}

func (c *carryOver) from(replaced *Tx) error {
	c.replaced = replaced
	if err := c.appendAudit(); err != nil {
		return fmt.Errorf("keep the audit log: %w", err)
	}
	if err := c.addWorkspaces(); err != nil {
		return fmt.Errorf("keep the workspaces: %w", err)
	}
	if err := c.addSecrets(); err != nil {
		return fmt.Errorf("keep the server's own secrets: %w", err)
	}
	if err := c.keepAccess(); err != nil {
		return err
	}
	// This comes last, as the clusters that it adds must get no tokens.
	if err := c.keepMachines(); err != nil {
		return fmt.Errorf("keep what is known of machines: %w", err)
	}
	return nil
}

// replacedIsNewer reports whether the replaced database has all of the backup's history.
func (c *carryOver) replacedIsNewer() bool {
	return len(c.unmatched) == 0 && bytes.Equal(c.replaced.store.Key(), c.backup.store.Key())
}

func (c *carryOver) keepAccess() error {
	if !c.replacedIsNewer() { // It knows only of its own removals.
		return c.repeatRemovals()
	}
	if err := c.copyTokens(); err != nil {
		return fmt.Errorf("keep the tokens: %w", err)
	}
	if err := c.copyBindings(); err != nil {
		return fmt.Errorf("keep the roles: %w", err)
	}
	return nil
}

// appendAudit adds the entries that the backup lacks, in their order.
func (c *carryOver) appendAudit() error {
	var last int64
	if err := c.backup.get(&last, `SELECT COALESCE(MAX(id), 0) FROM audit`); err != nil {
		return err
	}
	box := c.backup.store.box
	return c.replaced.each(`SELECT * FROM audit ORDER BY id`, nil, func(columns []string, values []any) error {
		row := namedRow{columns, values}
		identity := row.auditIdentity()
		if c.unmatched[identity] > 0 {
			c.unmatched[identity]--
			if c.unmatched[identity] == 0 {
				delete(c.unmatched, identity)
			}
			return nil
		}
		sealed, _ := row.get("sealed_changes").([]byte)
		changes, err := box.Open(fmt.Sprint("audit ", row.get("id")), sealed)
		if err != nil { // Damage may be the reason for the restore. The entry stays, without its details.
			changes = []byte("null")
		}
		last++
		row.set("id", last)
		row.set("sealed_changes", box.Seal(fmt.Sprint("audit ", last), changes))
		if err := c.noteRemoval(row, changes); err != nil {
			return err
		}
		return c.backup.exec(`INSERT `+row.into("audit"), row.values...)
	})
}

func (c *carryOver) noteRemoval(row namedRow, changes []byte) error {
	e := v1.AuditEntry{Workspace: row.text("workspace"), Action: row.text("action"), Kind: row.text("kind"), Name: row.text("name")}
	if e.Action != "unbind" && (e.Action != "delete" || e.Kind != "workspace") {
		return nil
	}
	if err := json.Unmarshal(changes, &e.Changes); err != nil {
		return err
	}
	c.removals = append(c.removals, e)
	return nil
}

// addWorkspaces keeps those that the backup lacks, so that their logs can be read and nobody inherits their members.
// A workspace that has come to require a separate approver goes on requiring one, and its freeze stays as it is.
func (c *carryOver) addWorkspaces() error {
	return c.replaced.each(`SELECT * FROM workspaces`, nil, func(columns []string, values []any) error {
		return c.backup.exec(`INSERT `+namedRow{columns, values}.into("workspaces")+`
			ON CONFLICT (name) DO UPDATE SET separate_approver = separate_approver OR excluded.separate_approver,
				frozen_until = excluded.frozen_until, frozen_by = excluded.frozen_by, freeze_reason = excluded.freeze_reason`, values...)
	})
}

// addSecrets keeps those that the backup lacks, such as a CA that was made since and that agents now trust.
func (c *carryOver) addSecrets() error {
	return c.replaced.each(`SELECT * FROM secrets`, nil, func(columns []string, values []any) error {
		row := namedRow{columns, values}
		sealed, _ := row.get("sealed_value").([]byte)
		if _, err := c.backup.store.box.Open("secret "+row.text("name"), sealed); err != nil {
			return nil // It is damaged, and the server makes another.
		}
		return c.backup.exec(`INSERT `+row.into("secrets")+` ON CONFLICT (name) DO NOTHING`, values...)
	})
}

// copyTokens leaves only the replaced database's tokens valid, and those of clusters that it does not know.
func (c *carryOver) copyTokens() error {
	if err := c.revokeKnownTokens(); err != nil {
		return err
	}
	var clusters []string
	if err := c.backup.list(&clusters, `SELECT id FROM clusters WHERE number > 0 ORDER BY id`); err != nil {
		return err
	}
	err := c.replaced.each(`SELECT * FROM tokens`, nil, func(columns []string, values []any) error {
		row := namedRow{columns, values}
		_, known := slices.BinarySearch(clusters, row.text("cluster_id"))
		if !known && row.get("cluster_id") != nil {
			if row.get("revoked_at") == nil {
				return nil
			}
			row.set("cluster_id", nil) // The revocation stays, for a later restore that brings the cluster back.
		}
		return c.backup.exec(`INSERT OR REPLACE `+row.into("tokens"), values...)
	})
	if err != nil {
		return err
	}
	return c.dropUnreadableTokens()
}

// revokeKnownTokens revokes those that the replaced database must have had. If it lacks one, that had ended and was pruned.
func (c *carryOver) revokeKnownTokens() error {
	const revoke = `UPDATE tokens SET revoked_at = ? WHERE revoked_at IS NULL AND cluster_id `
	if err := c.backup.exec(revoke+`IS NULL`, c.backup.now()); err != nil {
		return err
	}
	return c.replaced.each(`SELECT id FROM clusters WHERE number > 0`, nil, func(_ []string, id []any) error {
		return c.backup.exec(revoke+`= ?`, c.backup.now(), id[0])
	})
}

// dropUnreadableTokens keeps the damage of the replaced database out of the restored one.
func (c *carryOver) dropUnreadableTokens() error {
	all := tables()
	tokens := all[slices.IndexFunc(all, func(t table) bool { return t.name == "tokens" })]
	return c.backup.eachUnreadable(tokens, func(key []any, _ error) error {
		return c.backup.exec(`DELETE FROM tokens WHERE hash = ?`, key...)
	})
}

func (c *carryOver) copyBindings() error {
	if err := c.backup.exec(`DELETE FROM bindings`); err != nil {
		return err
	}
	return c.replaced.each(`SELECT * FROM bindings`, nil, func(columns []string, values []any) error {
		return c.backup.exec(`INSERT `+namedRow{columns, values}.into("bindings"), values...)
	})
}

// repeatRemovals ends the tokens and roles of the backup that the replaced database has ended.
func (c *carryOver) repeatRemovals() error {
	err := c.replaced.each(`SELECT revoked_at, hash FROM tokens WHERE revoked_at IS NOT NULL`, nil, func(_ []string, values []any) error {
		return c.backup.exec(`UPDATE tokens SET revoked_at = ? WHERE hash = ? AND revoked_at IS NULL`, values...)
	})
	if err != nil {
		return fmt.Errorf("revoke tokens again: %w", err)
	}
	err = c.replaced.each(`SELECT * FROM tokens WHERE revoked_at IS NOT NULL AND `+firstAdminToken, nil, func(columns []string, values []any) error {
		return c.backup.exec(`INSERT OR IGNORE `+namedRow{columns, values}.into("tokens"), values...)
	})
	if err != nil {
		return fmt.Errorf("keep the revoked admin tokens: %w", err)
	}
	for _, e := range c.removals {
		if err := c.removeRoles(e); err != nil {
			return fmt.Errorf("remove the roles of %s %s again: %w", e.Kind, e.Name, err)
		}
	}
	return nil
}

func (c *carryOver) removeRoles(e v1.AuditEntry) error {
	if e.Kind == "workspace" {
		return c.backup.exec(`DELETE FROM bindings WHERE workspace = ?`, e.Name)
	}
	for _, change := range e.Changes {
		if change.Field != "role" {
			continue
		}
		binding := v1.RoleBinding{Workspace: e.Workspace, Kind: e.Kind, Subject: e.Name}
		if err := json.Unmarshal(change.Before, &binding.Role); err != nil {
			return err
		}
		if _, err := c.backup.Unbind(binding); err != nil {
			return err
		}
	}
	return nil
}

// namedRow is a row with the names of its columns.
type namedRow struct {
	columns []string
	values  []any
}

func (r namedRow) get(column string) any { return r.values[slices.Index(r.columns, column)] }

func (r namedRow) set(column string, value any) { r.values[slices.Index(r.columns, column)] = value }

func (r namedRow) text(column string) string {
	text, _ := r.get(column).(string)
	return text
}

// into returns what follows INSERT in the statement that stores the row.
func (r namedRow) into(table string) string {
	return `INTO ` + table + ` (` + strings.Join(r.columns, ", ") + `) VALUES ` + placeholders(1, len(r.values))
}

// auditIdentity leaves out the entry's ID, which an earlier restore may have changed.
func (r namedRow) auditIdentity() [sha256.Size]byte {
	text := fmt.Append(nil, r.get("created_at"))
	for _, column := range []string{"workspace", "actor", "action", "kind", "name", "plan"} {
		text = fmt.Appendf(text, " %q", r.text(column))
	}
	return sha256.Sum256(text)
}

package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// carryOver writes into a scratch copy of a backup what a restore must not take back: the audit log of the
// database that it replaces, who has access, and its machines. Rows are copied whole, so a new column needs no change here.
type carryOver struct {
	replaced, backup *db.Tx
	// unmatched counts the backup's audit entries that have not been found in the replaced database.
	unmatched map[[sha256.Size]byte]int
	// removals are the entries that take roles away, and that the backup lacks.
	removals []v1.AuditEntry
	// forgotten are the clusters with machines that the backup lacks.
	forgotten []v1.ClusterName
}

// newCarryOver reads the backup's log. That may take long, so it is done before the other database is locked.
func newCarryOver(backup *db.Tx) (*carryOver, error) {
	c := &carryOver{backup: backup, unmatched: map[[sha256.Size]byte]int{}}
	err := backup.Each(`SELECT * FROM audit`, nil, func(row db.Row) error {
		c.unmatched[auditIdentity(row)]++
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the backup's audit log: %w", err)
	}
	return c, nil
}

func (c *carryOver) from(replaced *db.Tx) error {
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
	return len(c.unmatched) == 0 && bytes.Equal(c.replaced.Key(), c.backup.Key())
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
	if err := c.backup.Get(&last, `SELECT COALESCE(MAX(id), 0) FROM audit`); err != nil {
		return err
	}
	box := c.backup.Box
	return c.replaced.Each(`SELECT * FROM audit ORDER BY id`, nil, func(row db.Row) error {
		identity := auditIdentity(row)
		if c.unmatched[identity] > 0 {
			c.unmatched[identity]--
			if c.unmatched[identity] == 0 {
				delete(c.unmatched, identity)
			}
			return nil
		}
		sealed := row.Bytes("sealed_changes")
		changes, err := box.Open("audit "+row.Text("seal_name"), sealed)
		if err != nil { // Damage may be the reason for the restore. The entry stays, without its details.
			changes = []byte("null")
		}
		last++
		row.Set("id", last)
		row.Set("sealed_changes", box.Seal("audit "+row.Text("seal_name"), changes))
		if err := c.noteRemoval(row, changes); err != nil {
			return err
		}
		return c.backup.Exec(`INSERT `+row.Into("audit"), row.Values...)
	})
}

func (c *carryOver) noteRemoval(row db.Row, changes []byte) error {
	e := v1.AuditEntry{Workspace: row.Text("workspace"), Action: row.Text("action"), Kind: row.Text("kind"), Name: row.Text("name")}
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
// A workspace that has come to require a separate approver goes on requiring one, and its freeze and its paths of Vault stay as they are.
func (c *carryOver) addWorkspaces() error {
	return c.replaced.Each(`SELECT * FROM workspaces`, nil, func(row db.Row) error {
		return c.backup.Exec(`INSERT `+row.Into("workspaces")+`
			ON CONFLICT (name) DO UPDATE SET separate_approver = separate_approver OR excluded.separate_approver,
				frozen_until = excluded.frozen_until, frozen_by = excluded.frozen_by, freeze_reason = excluded.freeze_reason,
				vault_paths = excluded.vault_paths`, row.Values...)
	})
}

// addSecrets keeps those that the backup lacks, such as a CA that was made since and that agents now trust.
func (c *carryOver) addSecrets() error {
	return c.replaced.Each(`SELECT * FROM secrets`, nil, func(row db.Row) error {
		sealed := row.Bytes("sealed_value")
		if _, err := c.backup.Box.Open("secret "+row.Text("name"), sealed); err != nil {
			return nil // It is damaged, and the server makes another.
		}
		return c.backup.Exec(`INSERT `+row.Into("secrets")+` ON CONFLICT (name) DO NOTHING`, row.Values...)
	})
}

// copyTokens leaves only the replaced database's tokens valid, and those of clusters that it does not know.
func (c *carryOver) copyTokens() error {
	if err := c.revokeKnownTokens(); err != nil {
		return err
	}
	var clusters []string
	if err := c.backup.Select(&clusters, `SELECT DISTINCT cluster_id FROM units ORDER BY cluster_id`); err != nil {
		return err
	}
	err := c.replaced.Each(`SELECT * FROM tokens`, nil, func(row db.Row) error {
		_, known := slices.BinarySearch(clusters, row.Text("cluster_id"))
		if !known && row.Get("cluster_id") != nil {
			if row.Get("revoked_at") == nil {
				return nil
			}
			row.Set("cluster_id", nil) // The revocation stays, for a later restore that brings the cluster back.
		}
		return c.backup.Exec(`INSERT OR REPLACE `+row.Into("tokens"), row.Values...)
	})
	if err != nil {
		return err
	}
	return c.dropUnreadableTokens()
}

// revokeKnownTokens revokes those that the replaced database must have had. If it lacks one, that had ended and was pruned.
func (c *carryOver) revokeKnownTokens() error {
	const revoke = `UPDATE tokens SET revoked_at = ? WHERE revoked_at IS NULL AND cluster_id `
	if err := c.backup.Exec(revoke+`IS NULL`, db.At(c.backup.Now)); err != nil {
		return err
	}
	return c.replaced.Each(`SELECT DISTINCT cluster_id AS id FROM units`, nil, func(row db.Row) error {
		return c.backup.Exec(revoke+`= ?`, db.At(c.backup.Now), row.Get("id"))
	})
}

// dropUnreadableTokens keeps the damage of the replaced database out of the restored one.
func (c *carryOver) dropUnreadableTokens() error {
	return eachUnreadable(c.backup, db.TableNamed("tokens"), func(key []any, _ error) error {
		return c.backup.Exec(`DELETE FROM tokens WHERE hash = ?`, key...)
	})
}

func (c *carryOver) copyBindings() error {
	if err := c.backup.Exec(`DELETE FROM bindings`); err != nil {
		return err
	}
	return c.replaced.Each(`SELECT * FROM bindings`, nil, func(row db.Row) error {
		return c.backup.Exec(`INSERT `+row.Into("bindings"), row.Values...)
	})
}

// repeatRemovals ends the tokens and roles of the backup that the replaced database has ended.
func (c *carryOver) repeatRemovals() error {
	err := c.replaced.Each(`SELECT revoked_at, hash FROM tokens WHERE revoked_at IS NOT NULL`, nil, func(row db.Row) error {
		return c.backup.Exec(`UPDATE tokens SET revoked_at = ? WHERE hash = ? AND revoked_at IS NULL`, row.Values...)
	})
	if err != nil {
		return fmt.Errorf("revoke tokens again: %w", err)
	}
	err = c.replaced.Each(`SELECT * FROM tokens WHERE revoked_at IS NOT NULL AND `+access.FirstAdminRows, nil, func(row db.Row) error {
		return c.backup.Exec(`INSERT OR IGNORE `+row.Into("tokens"), row.Values...)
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
		return c.backup.Exec(`DELETE FROM bindings WHERE workspace = ?`, e.Name)
	}
	removed := map[string]string{}
	for _, change := range e.Changes {
		var text string
		if json.Unmarshal(change.Before, &text) == nil {
			removed[change.Field] = text
		}
	}
	_, err := access.Unbind(c.backup, e.Workspace, e.Kind, e.Name, v1.Role(removed["role"]), removed["addon"])
	return err
}

// auditIdentity leaves out the entry's ID, which an earlier restore may have changed.
func auditIdentity(r db.Row) [sha256.Size]byte {
	text := fmt.Append(nil, r.Get("created_at"))
	for _, column := range []string{"workspace", "actor", "action", "kind", "name", "plan"} {
		text = fmt.Appendf(text, " %q", r.Text(column))
	}
	return sha256.Sum256(text)
}

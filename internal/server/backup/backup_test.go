package backup

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

func TestADamagedBackupReplacesNothing(t *testing.T) {
	f := onSQLite(t)
	blob := f.SealBlob("d", []byte("content"))
	f.OK(f.Try("w", func(tx *db.Tx) error { return tx.SaveBlobs(db.Blobs{"d": blob}) }))
	f.Do(grant("ada"))
	whole := must(os.ReadFile(f.backup()))
	// Earlier releases wrote no checksum.
	older := whole[:len(whole)-len(checksumLabel)-sha256.Size]
	flipped := func(content []byte, inside string) []byte {
		content = slices.Clone(content)
		content[strings.Index(string(content), inside)+len(inside)-1] ^= 1
		return content
	}
	file := filepath.Join(t.TempDir(), "damaged")
	for want, content := range map[string][]byte{
		"checksum":       flipped(whole, "someone"),
		"decrypt blob d": flipped(older, string(blob)),
		"index":          flipped(older, "userada"),
		"malformed":      whole[:len(whole)/2],
	} {
		f.OK(os.WriteFile(file, content, 0o600))
		err := f.restore(file)
		if err == nil || !strings.Contains(err.Error(), "not a whole backup") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
	if f.Count("installation WHERE epoch = 1") != 1 {
		t.Error("the database was replaced")
	}
	f.OK(os.WriteFile(file, older, 0o600))
	f.OK(f.restore(file))
}

func TestAReleasedBackupPassesEveryCheck(t *testing.T) {
	const dir = "../../../test/released/v0.1/"
	box := must(seal.New(string(must(os.ReadFile(dir + "encryption.key")))))
	if _, err := Restore(t.Context(), dir+"slipway.backup", filepath.Join(t.TempDir(), "db"), box, false); err != nil {
		t.Error(err)
	}
}

func logged(tx *db.Tx, action, user string) error {
	tx.Caller.Name = "someone"
	return audit.Record(tx, action, "user", user, audit.Changed("role", v1.RoleAdmin, nil))
}

// grant gives a user a role and a session.
func grant(user string) func(*db.Tx) error {
	return func(tx *db.Tx) error {
		must(tx.Changed(`INSERT INTO bindings (workspace, kind, subject, role) VALUES (@workspace, 'user', ?, 'admin')`, user))
		must(tx.Changed(`INSERT INTO tokens (hash, name, role, sealed_groups, workspace, created_at) VALUES (?, ?, 'session', ?, '', @now)`,
			user, user, tx.Seal("groups "+user, []string{"ops"})))
		return logged(tx, "bind", user)
	}
}

func revoke(user string) func(*db.Tx) error {
	return func(tx *db.Tx) error {
		must(access.Unbind(tx, tx.Workspace, "user", user, v1.RoleAdmin, ""))
		must(tx.Changed(`UPDATE tokens SET revoked_at = @now WHERE name = ?`, user))
		return logged(tx, "unbind", user)
	}
}

func (f fixture) expectAccess(want string) {
	f.Helper()
	var tokens, roles, log []string
	f.Do(verifySealed, func(tx *db.Tx) error {
		f.OK(tx.Select(&tokens, `SELECT name FROM tokens WHERE revoked_at IS NULL ORDER BY name`))
		f.OK(tx.Select(&roles, `SELECT subject FROM bindings ORDER BY subject`))
		return tx.Select(&log, `SELECT action || ':' || name FROM audit WHERE workspace = @workspace ORDER BY id`)
	})
	if got := fmt.Sprint(tokens, roles, log); got != want {
		f.Errorf("tokens, roles and log:\n got %s\nwant %s", got, want)
	}
}

func TestARestoreKeepsAccessAndTheAuditLogAsTheyAre(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.Do(grant("ada"), grant("bob"), grant("cy"))
		file := f.backup()
		f.Do(revoke("ada"))
		f.pruneAll()
		f.Do(revoke("bob"), grant("dee"))
		for range 2 {
			f.OK(f.restore(file))
			f.expectAccess("[cy dee] [cy dee] [bind:ada bind:bob bind:cy unbind:ada unbind:bob bind:dee]")
		}
	})
}

func TestRemovalsOfBothSidesHoldWhenTheBackupIsNewerThanTheDatabase(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.Do(grant("ada"), grant("bob"))
		monday := f.backup()
		f.Do(revoke("ada"), grant("cy"))
		tuesday := f.backup()

		f.Location = filepath.Join(f.TempDir(), "db")
		f.OK(f.restore(monday))
		f = fixture{f.At(f.Location)}
		f.Do(revoke("bob"))
		f.OK(f.restore(tuesday))
		f.expectAccess("[cy] [cy] [bind:ada bind:bob unbind:ada bind:cy unbind:bob]")
	})
}

func TestARestoreLeavesTheDamageOfTheDatabaseBehind(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.Do(grant("ada"))
		file := f.backup()
		f.Do(grant("bob"), func(tx *db.Tx) error {
			f.OK(tx.Exec(`UPDATE tokens SET sealed_groups = ? WHERE name = 'bob'`, []byte("damage")))
			return tx.Exec(`UPDATE audit SET sealed_changes = ?`, []byte("damage"))
		})
		f.OK(f.restore(file))
		f.expectAccess("[ada] [ada bob] [bind:ada bind:bob]")
	})
}

func TestTakingARestoreBackLocksOutOnlyRevokedAgents(t *testing.T) {
	onBoth(t, func(f fixture) {
		monday := f.backup()
		for _, id := range []string{"kept", "revoked"} {
			f.Do(createCluster(id), createAgentToken(id))
		}
		tuesday := f.backup()
		f.Do(func(tx *db.Tx) error { return access.RevokeAgentTokens(tx, &clusterdb.Row{ID: "revoked"}) })
		f.OK(f.restore(monday))
		f.OK(f.restore(tuesday))
		if f.Count("tokens WHERE revoked_at IS NULL") != 1 || f.Count("tokens WHERE revoked_at IS NULL AND cluster_id = 'kept'") != 1 {
			f.Error("only the token that was not revoked should be valid")
		}
	})
}

func TestARestoreKeepsASecretThatWasMadeSinceTheBackup(t *testing.T) {
	f := onSQLite(t)
	file := f.backup()
	f.Do(func(tx *db.Tx) error { return db.SaveSecret(tx, "ca", []byte("trusted by agents")) })
	f.OK(f.restore(file))
	f.Do(func(tx *db.Tx) error {
		ca, err := db.Secret(tx, "ca")
		if string(ca) != "trusted by agents" {
			t.Errorf("the CA is %s", ca)
		}
		return err
	})
}

func TestARestoreKeepsAFreeze(t *testing.T) {
	f := onSQLite(t)
	file := f.backup()
	f.Do(func(tx *db.Tx) error {
		return access.SetFreeze(tx, v1.Freeze{Reason: "sales", Until: tx.Now.Add(time.Hour)})
	})
	f.OK(f.restore(file))
	f.Do(func(tx *db.Tx) error {
		freeze, err := access.FreezeOf(tx)
		if freeze == nil || freeze.Reason != "sales" {
			t.Errorf("got %+v", freeze)
		}
		return err
	})
}

func TestARevokedAdminTokenOutlastsPruningAndRestores(t *testing.T) {
	onBoth(t, func(f fixture) {
		other := fixture{f.At(filepath.Join(f.TempDir(), "db"))}
		tokens := access.New(f.DB)
		f.OK(tokens.SetAdminToken(f.In(auth.Everywhere), "chosen"))
		f.OK(tokens.SetAdminToken(f.In(auth.Everywhere), "in its place"))
		f.pruneAll()
		f.OK(f.restore(other.backup()))
		if f.Count("tokens WHERE revoked_at IS NOT NULL") != 1 {
			f.Error("the revocation is forgotten")
		}
	})
}

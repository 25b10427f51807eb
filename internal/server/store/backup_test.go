package store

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
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

func (f fixture) backup() string {
	file := filepath.Join(f.TempDir(), "backup")
	f.ok(Backup(f.Context(), f.location, file))
	return file
}

func (f fixture) restore(file string) error {
	_, err := Restore(f.Context(), file, f.location, f.box, true)
	return err
}

func TestADamagedBackupReplacesNothing(t *testing.T) {
	f := at(t, filepath.Join(t.TempDir(), "db"))
	blob := f.SealBlob("d", []byte("content"))
	f.ok(f.write("w", func(tx *Tx) error { return tx.SaveBlobs(Blobs{"d": blob}) }))
	f.do(grant("ada"))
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
		f.ok(os.WriteFile(file, content, 0o600))
		err := f.restore(file)
		if err == nil || !strings.Contains(err.Error(), "not a whole backup") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
	if f.count("installation WHERE epoch = 1") != 1 {
		t.Error("the database was replaced")
	}
	f.ok(os.WriteFile(file, older, 0o600))
	f.ok(f.restore(file))
}

func TestAReleasedBackupPassesEveryCheck(t *testing.T) {
	const dir = "../../../test/released/v0.1/"
	box := must(seal.New(string(must(os.ReadFile(dir + "encryption.key")))))
	if _, err := Restore(t.Context(), dir+"slipway.backup", filepath.Join(t.TempDir(), "db"), box, false); err != nil {
		t.Error(err)
	}
}

func (f fixture) do(steps ...func(*Tx) error) {
	for _, step := range steps {
		f.ok(f.write("default", step))
	}
}

func adminRole(user string) v1.RoleBinding {
	return v1.RoleBinding{Workspace: "default", Kind: "user", Subject: user, Role: v1.RoleAdmin}
}

func logged(tx *Tx, action, user string) error {
	changes := []v1.AuditChange{{Field: "role", Before: []byte(`"admin"`)}}
	return tx.Audit(v1.AuditEntry{Workspace: "default", Actor: "someone", Action: action, Kind: "user", Name: user, Changes: changes})
}

// grant gives a user a role and a session.
func grant(user string) func(*Tx) error {
	return func(tx *Tx) error {
		must(tx.Bind(adminRole(user)))
		if err := tx.SaveToken(user, Token{Name: user, Session: true, Groups: []string{"ops"}}); err != nil {
			return err
		}
		return logged(tx, "bind", user)
	}
}

func revoke(user string) func(*Tx) error {
	return func(tx *Tx) error {
		must(tx.Unbind(adminRole(user)))
		must(tx.RevokeNamed(auth.Everywhere, user))
		return logged(tx, "unbind", user)
	}
}

func (f fixture) expectAccess(want string) {
	f.Helper()
	var tokens, roles, log []string
	f.ok(f.Read(f.Context(), Scope{Now: time.Now()}, func(tx *Tx) error {
		for _, token := range must(tx.Tokens(auth.Everywhere)) {
			tokens = append(tokens, token.Name)
		}
		for _, binding := range must(tx.Bindings("default")) {
			roles = append(roles, binding.Subject)
		}
		for _, entry := range slices.Backward(must(tx.AuditLog("default", v1.AuditSearch{}, 0, 100))) {
			log = append(log, entry.Action+":"+entry.Name)
		}
		return tx.verifySealed()
	}))
	if got := fmt.Sprint(tokens, roles, log); got != want {
		f.Errorf("tokens, roles and log:\n got %s\nwant %s", got, want)
	}
}

func TestARestoreKeepsAccessAndTheAuditLogAsTheyAre(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.do(grant("ada"), grant("bob"), grant("cy"))
		file := f.backup()
		f.do(revoke("ada"))
		f.ok(f.Prune(f.Context(), time.Now().Add(time.Hour), 0))
		f.do(revoke("bob"), grant("dee"))
		for range 2 {
			f.ok(f.restore(file))
			f.expectAccess("[cy dee] [cy dee] [bind:ada bind:bob bind:cy unbind:ada unbind:bob bind:dee]")
		}
	})
}

func TestRemovalsOfBothSidesHoldWhenTheBackupIsNewerThanTheDatabase(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.do(grant("ada"), grant("bob"))
		monday := f.backup()
		f.do(revoke("ada"), grant("cy"))
		tuesday := f.backup()

		f.location = filepath.Join(f.TempDir(), "db")
		f.ok(f.restore(monday))
		f = f.another()
		f.do(revoke("bob"))
		f.ok(f.restore(tuesday))
		f.expectAccess("[cy] [cy] [bind:ada bind:bob unbind:ada bind:cy unbind:bob]")
	})
}

func TestARestoreLeavesTheDamageOfTheDatabaseBehind(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.do(grant("ada"))
		file := f.backup()
		f.do(grant("bob"), func(tx *Tx) error {
			f.ok(tx.exec(`UPDATE tokens SET sealed_groups = ? WHERE name = 'bob'`, []byte("damage")))
			return tx.exec(`UPDATE audit SET sealed_changes = ?`, []byte("damage"))
		})
		f.ok(f.restore(file))
		f.expectAccess("[ada] [ada bob] [bind:ada bind:bob]")
	})
}

func TestTakingARestoreBackLocksOutOnlyRevokedAgents(t *testing.T) {
	onBoth(t, func(f fixture) {
		monday := f.backup()
		for _, id := range []string{"kept", "revoked"} {
			f.do(func(tx *Tx) error {
				f.ok(tx.exec(`INSERT INTO clusters (id, name, number, indexed) VALUES (?, ?, 1, TRUE)`, id, id))
				return tx.SaveToken(id, Token{Name: id, Cluster: id})
			})
		}
		tuesday := f.backup()
		f.do(func(tx *Tx) error { return tx.RevokeAgents("revoked") })
		f.ok(f.restore(monday))
		f.ok(f.restore(tuesday))
		if f.count("tokens WHERE revoked_at IS NULL") != 1 || f.count("tokens WHERE revoked_at IS NULL AND cluster_id = 'kept'") != 1 {
			f.Error("only the token that was not revoked should be valid")
		}
	})
}

func TestARestoreKeepsASecretThatWasMadeSinceTheBackup(t *testing.T) {
	f := at(t, filepath.Join(t.TempDir(), "db"))
	ca := func(ifMissing string) (value []byte) {
		f.do(func(tx *Tx) (err error) {
			value, err = tx.Secret("ca", func() ([]byte, error) { return []byte(ifMissing), nil })
			return err
		})
		return value
	}
	file := f.backup()
	ca("trusted by agents")
	f.ok(f.restore(file))
	if got := string(ca("another")); got != "trusted by agents" {
		t.Errorf("the CA is %s", got)
	}
}

func TestARestoreKeepsAFreeze(t *testing.T) {
	f := at(t, filepath.Join(t.TempDir(), "db"))
	file := f.backup()
	f.do(func(tx *Tx) error { return tx.SetFreeze(v1.Freeze{Reason: "sales", Until: tx.Now.Add(time.Hour)}) })
	f.ok(f.restore(file))
	f.do(func(tx *Tx) error {
		workspace, err := tx.WorkspaceNamed(tx.Workspace)
		if workspace.Freeze == nil || workspace.Freeze.Reason != "sales" {
			t.Errorf("got %+v", workspace)
		}
		return err
	})
}

func TestARevokedAdminTokenOutlastsPruningAndRestores(t *testing.T) {
	onBoth(t, func(f fixture) {
		other := fixture{f.T, &Store{box: f.box}, filepath.Join(f.TempDir(), "db")}.another()
		f.do(func(tx *Tx) error {
			return tx.SaveToken("chosen", Token{Name: FirstAdmin, Roles: []v1.Role{v1.RoleAdmin}})
		})
		f.do(func(tx *Tx) error { return tx.RevokeToken(seal.TokenHash("chosen")) })
		f.ok(f.Prune(f.Context(), time.Now().Add(time.Hour), 0))
		f.ok(f.restore(other.backup()))
		if f.count("tokens WHERE revoked_at IS NOT NULL") != 1 {
			f.Error("the revocation is forgotten")
		}
	})
}

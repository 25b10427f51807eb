package store

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slipway-fleet/slipway/internal/inventory"
	"github.com/slipway-fleet/slipway/internal/seal"
)

func open(t *testing.T) (s *Store, path string) {
	t.Helper()
	box, _ := seal.New(seal.NewKey())
	path = filepath.Join(t.TempDir(), "an odd name?#%.db")
	s, err := Open(t.Context(), path, box)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s, path
}

func TestADatabaseFromANewerReleaseIsRefused(t *testing.T) {
	s, path := open(t)
	if _, err := s.writer.ExecContext(t.Context(), `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), path, s.box); err == nil || !strings.Contains(err.Error(), "run a newer Slipway") {
		t.Errorf("got %v", err)
	}
}

func TestAFailedTransactionLeavesNothing(t *testing.T) {
	s, _ := open(t)
	reserve := func(cluster string, then error) (reserved bool) {
		_ = s.Write(t.Context(), time.Now(), func(tx *Tx) (err error) {
			reserved, err = tx.Reserve(cluster, inventory.Claim{Kind: inventory.RecordClaim, Scope: "machines", Name: "m'1", Exclusive: true})
			return errors.Join(err, then)
		})
		return reserved
	}
	if !reserve("a", errors.New("stop")) || !reserve("b", nil) || !reserve("b", nil) || reserve("a", nil) {
		t.Error("the record should go to b, and to b only")
	}
}

package db_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/db/dbtest"
)

func TestASpoolStoresEachBlobOnceFromMemoryAndFromItsFile(t *testing.T) {
	const blobs, size = 100, 100 << 10 // Two times what it holds in memory, and some more.
	f, draw := dbtest.SQLite(t), rand.NewChaCha8([32]byte{})
	spool, want := f.NewSpool(), db.Blobs{}
	defer spool.Close()
	for i := range blobs {
		digest, content := fmt.Sprint(i), make([]byte, size)
		_, _ = draw.Read(content)
		want[digest] = content
		f.OK(spool.Add(digest, content))
		f.OK(spool.Add(digest, content))
	}
	if held := spool.Size(); held/size != blobs {
		t.Errorf("it holds %d bytes", held)
	}
	f.OK(spool.Save(f.In("w"), auth.Read))
	f.OK(f.Try("w", func(tx *db.Tx) error {
		got, err := tx.Blobs(slices.Collect(maps.Keys(want)))
		if !maps.EqualFunc(got, want, bytes.Equal) {
			t.Error("the stored blobs differ")
		}
		return err
	}))
}

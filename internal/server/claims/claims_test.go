package claims_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/db/dbtest"
	"github.com/slipway-fleet/slipway/test/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.WithDatabases(m)) }

func record(name string) inventory.Claim {
	return inventory.Claim{Kind: inventory.RecordClaim, Scope: "machines", Name: name + "'? $1 @workspace", Exclusive: true}
}

// reserve reports whether a cluster has got all of some claims.
func reserve(f dbtest.Fixture, workspace, cluster string, wanted ...inventory.Claim) (granted bool) {
	err := f.Try(workspace, func(tx *db.Tx) error {
		obstacles, err := claims.Reserve(tx, claims.Request{Unit: cluster, Claims: wanted})
		granted = len(obstacles) == 0
		return err
	})
	if err != nil {
		f.Error(err)
	}
	return granted
}

func TestAClusterGetsAllOfItsClaimsOrNone(t *testing.T) {
	dbtest.OnBoth(t, func(f dbtest.Fixture) {
		got := fmt.Sprint(
			reserve(f, "w", "a", record("m1")), reserve(f, "w", "a", record("m1")), reserve(f, "w", "b", record("m2"), record("m1")),
			reserve(f, "w", "c", record("m2")), reserve(f, "other", "b", record("m1")))
		if got != "true true false true true" {
			f.Errorf("got %s", got)
		}
	})
}

func TestOfTheClustersThatRaceForAValueOneGetsIt(t *testing.T) {
	dbtest.OnBoth(t, func(f dbtest.Fixture) {
		replicas := []dbtest.Fixture{f, f.At(f.Location)}
		for round := range 20 {
			// No index can keep these two apart.
			unique := inventory.Claim{Kind: inventory.ValueClaim, Scope: "subnet", Name: fmt.Sprint(round), Exclusive: true}
			shared, _ := unique.Opposite()
			var granted atomic.Int32
			var racers sync.WaitGroup
			for i, claim := range []inventory.Claim{unique, shared, unique, unique} {
				racers.Go(func() {
					if reserve(replicas[i%2], "w", fmt.Sprint("c", i), claim) {
						granted.Add(1)
					}
				})
			}
			racers.Wait()
			if granted.Load() != 1 {
				f.Fatalf("%d clusters have got the value", granted.Load())
			}
		}
	})
}

func TestTheDatabaseItselfGivesOutNoRecordTwice(t *testing.T) {
	dbtest.OnBoth(t, func(f dbtest.Fixture) {
		claim := record("m1")
		reserve(f, "w", "a", claim)
		err := f.Try("w", dbtest.Exec(`
			INSERT INTO claims (workspace, unit, kind, scope, name, exclusive, held, reserved) VALUES ('w', 'b', ?, ?, ?, TRUE, FALSE, TRUE)`,
			claim.Kind, claim.Scope, claim.Name))
		if err == nil || !strings.Contains(strings.ToLower(err.Error()), "unique") {
			f.Errorf("got %v", err)
		}
	})
}

package server

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/cli/folder"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// testdata/schema-1 is a database as the program wrote it when it had one migration: with
// fleet.yaml applied, and the change to the cluster "waiting" not yet approved.
func TestADatabaseOfTheFirstSchemaCarriesOn(t *testing.T) {
	config, ctx := Config{Storage: Storage{Data: t.TempDir(), KeyFile: "testdata/schema-1/encryption.key"}, AdminToken: "token"}, t.Context()
	db := must(sql.Open("sqlite", filepath.Join(config.Data, "slipway.db")))
	_, err := db.ExecContext(ctx, string(must(os.ReadFile("testdata/schema-1/dump.sql"))))
	err = errors.Join(err, db.Close(), during(t, config, func(url string) {
		server := must(client.New(client.Config{Server: url, Token: func() (string, error) { return "token", nil }}))
		approved := must(server.Plans().Approve(ctx, must(server.Clusters().Get(ctx, "waiting")).Status.OpenPlan, v1.Approval{}))

		var same v1.Change
		nodes, _ := folder.Read([]string{"testdata/schema-1/fleet.yaml"}, nil)
		for _, node := range nodes {
			same.Documents = append(same.Documents, v1.Locate(node))
		}
		again, undo := must(server.Plans().Propose(ctx, same)), must(server.Plans().Propose(ctx, v1.Change{Undo: approved.ID}))
		got := fmt.Sprintln(approved.Released, again.Empty(), again.Unchanged, string(undo.Groups[0].Changes[0].Fields[0].After), len(must(server.Clusters().History(ctx, "waiting")).Items))
		if want := "[waiting] true 2 \"one b\" 2\n"; got != want {
			t.Errorf("\n got %swant %s", got, want)
		}
	}))
	if err != nil {
		t.Fatal(err)
	}
}

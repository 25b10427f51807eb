package maintenance_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/riverqueue/river"

	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/db/dbtest"
	"github.com/slipway-fleet/slipway/internal/server/events"
	"github.com/slipway-fleet/slipway/internal/server/maintenance"
	"github.com/slipway-fleet/slipway/test/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.WithDatabases(m)) }

func TestAWaitingWebhookNeedsNoOldKeyAfterARotation(t *testing.T) {
	dbtest.OnBoth(t, func(f dbtest.Fixture) {
		f.Do(dbtest.Exec(`DELETE FROM installation`), dbtest.Exec(`DELETE FROM secrets`))
		old, fresh := seal.NewKey(), seal.NewKey()
		job := events.WebhookJob{Endpoint: "endpoint", ID: "e1"}
		dbtest.Open(f.T, f.Location, old).Do(func(tx *db.Tx) error {
			job.Sealed = tx.Box.Seal(job.Place(), []byte("the event"))
			return tx.Enqueue(job, tx.Now)
		})
		service := maintenance.Service{DB: dbtest.Open(f.T, f.Location, fresh+"\n"+old).DB}
		_, err := service.RotateKey(f.In(auth.Everywhere))
		f.OK(err)

		f = dbtest.Open(f.T, f.Location, fresh)
		queue, err := f.Queue(&river.Config{})
		f.OK(err)
		waiting, err := queue.JobList(f.Context(), river.NewJobListParams())
		f.OK(err)
		job = events.WebhookJob{}
		f.OK(json.Unmarshal(waiting.Jobs[0].EncodedArgs, &job))
		if body, err := f.Box.Open(job.Place(), job.Sealed); string(body) != "the event" || job.Endpoint != "endpoint" {
			f.Errorf("got %s, %v", body, err)
		}
	})
}

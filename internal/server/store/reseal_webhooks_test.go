package store

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/riverqueue/river"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
)

func TestAWaitingWebhookNeedsNoOldKeyAfterARotation(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.ok(f.write("w", func(tx *Tx) error { return tx.exec(`DELETE FROM installation; DELETE FROM secrets`) }))
		old, fresh := seal.NewKey(), seal.NewKey()
		with := func(keys string) fixture {
			return fixture{f.T, &Store{box: must(seal.New(keys))}, f.location}.another()
		}
		f.ok(with(old).write("w", func(tx *Tx) error { return tx.Announce("https://example.org", v1.Event{ID: "e1"}) }))
		must(with(fresh + "\n" + old).Reseal(f.Context()))

		f = with(fresh)
		var job WebhookJob
		f.ok(json.Unmarshal(must(f.inserter.JobList(f.Context(), river.NewJobListParams())).Jobs[0].EncodedArgs, &job))
		if body, err := f.Body(job); err != nil || !strings.Contains(string(body), "e1") || job.Endpoint == "" {
			f.Errorf("got %s, %v", body, err)
		}
	})
}

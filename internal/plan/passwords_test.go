package plan_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/plan"
)

func TestADiffShowsNoPasswordOfAConnectionString(t *testing.T) {
	for name, test := range map[string]struct{ before, after string }{
		"libpq":       {`{"v":"a"}`, `{"v":"host=h password=hunter"}`},
		"MySQL":       {`{"v":["u:hunter@tcp(h)/db"]}`, `{"v":[]}`},
		"a merge key": {`{"v":[{"name":"a://u:hunter@h","x":1}]}`, `{"v":[{"name":"a://u:hunter@h","x":2}]}`},
		"an order":    {`{"v":[{"name":"a://u:hunter@h"},{"name":"b"}]}`, `{"v":[{"name":"b"},{"name":"a://u:hunter@h"}]}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fields := plan.Fields([]byte(test.before), []byte(test.after), nil, nil)
			if text, _ := json.Marshal(fields); len(fields) != 1 || strings.Contains(string(text), "hunter") {
				t.Errorf("got %s", text)
			}
		})
	}
}

func TestANewRecordShowsNoPasswordOfAURL(t *testing.T) {
	t.Parallel()
	p := between(t, &document.Set{}, documents(t,
		`kind: Catalog, metadata: {name: c}, spec: {fields: [{key: url, type: string}], records: [{name: r, values: {url: "amqp://u:hunter@h"}}]}`))
	if got := p.Records[0].Samples[0]["url"]; got != "amqp://u:xxxxx@h" {
		t.Errorf("got %s", got)
	}
}

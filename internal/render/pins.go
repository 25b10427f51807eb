package render

import (
	"encoding/json"

	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// Pins holds records as a cluster was rendered with them, by catalog and name.
// An edit to a record spreads in waves, and until it reaches a cluster no other
// change to that cluster may carry it along.
type Pins map[string]map[string]form.Answers

// record returns a record as a cluster is to have it: as it has it now, unless
// the documents state that record, or its catalog no longer has the fields for it.
func record(catalog *inventory.Catalog, name string, pins Pins) inventory.Record {
	if catalog == nil {
		return inventory.Record{}
	}
	record, exists := catalog.Record(name)
	pinned, ok := pins[catalog.Name][name]
	if exists && ok && !catalog.Stated[name] && catalog.Schema.Holds(pinned) {
		record.Answers = pinned
	}
	return record
}

// pin returns the records that answers choose, and a digest that is empty if they choose none.
func pin(answers form.Answers, catalogs map[string]*inventory.Catalog, prior Pins, key revision.Key) (Pins, string) {
	chosen, pins := map[string][]inventory.Record{}, Pins{}
	for field, answer := range answers {
		if answer.Catalog == "" {
			continue
		}
		for _, name := range answer.Texts() {
			r := record(catalogs[answer.Catalog], name, prior)
			if pins[answer.Catalog] == nil {
				pins[answer.Catalog] = map[string]form.Answers{}
			}
			chosen[field] = append(chosen[field], r)
			pins[answer.Catalog][name] = r.Answers
		}
	}
	if len(chosen) == 0 {
		return nil, ""
	}
	text, _ := json.Marshal(chosen) // Records hold only what JSON can.
	return pins, key.Digest(text)
}

// DigestRecords names the content that catalogs have for the records that
// answers choose, so that an edit to one of them can be noticed.
func DigestRecords(answers form.Answers, catalogs map[string]*inventory.Catalog, key revision.Key) string {
	_, digest := pin(answers, catalogs, nil, key)
	return digest
}

func (s *Spec) pins() Pins {
	if s == nil {
		return nil
	}
	return s.Pins
}

package validate

import (
	"sync"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// passedResources keeps the custom resources that have passed, since many are the same in every cluster.
// It keeps none that has a value from a secret, and is emptied when it is full.
type passedResources struct {
	mutex sync.Mutex
	// costs has what the CEL rules of each have spent.
	costs map[customResource]int64
	bytes int
}

type customResource struct {
	definition *definition
	json       string
}

const maxPassedBytes = 4 << 20

// check returns the problems of a custom resource. One that has passed before is charged to the budget all the same.
func (p *passedResources) check(d *definition, m Manifest, version string, budget *int64) v1.Problems {
	if cost, passed := p.cost(d, m); passed && cost < *budget {
		*budget -= cost
		return nil
	}
	before := *budget
	_, problems := d.check(m, version, budget)
	ranRules := *budget >= 0
	if problems == nil && ranRules && m.JSON != nil && m.Secrets == nil {
		p.add(d, m, before-*budget)
	}
	return problems
}

func (p *passedResources) cost(d *definition, m Manifest) (cost int64, passed bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	cost, passed = p.costs[customResource{d, string(m.JSON)}]
	return cost, passed
}

func (p *passedResources) add(d *definition, m Manifest, cost int64) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.bytes += len(m.JSON)
	if p.costs == nil || p.bytes > maxPassedBytes {
		p.costs, p.bytes = map[customResource]int64{}, len(m.JSON)
	}
	p.costs[customResource{d, string(m.JSON)}] = cost
}

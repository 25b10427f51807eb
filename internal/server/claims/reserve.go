package claims

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// Request is the claims that one cluster's plan needs.
type Request struct {
	Cluster string
	Claims  []inventory.Claim
}

// Reserve sets claims aside for some clusters, in their order. A cluster gets all of its claims or none.
// It returns, by cluster, why one has got none. A claim that the cluster has already is always granted.
func Reserve(tx *db.Tx, requests ...Request) (obstacles map[string]string, _ error) {
	obstacles, err := Obstacles(tx, requests...)
	if err != nil {
		return nil, err
	}
	var rows [][]any
	for _, request := range requests {
		if obstacles[request.Cluster] != "" {
			continue
		}
		for _, claim := range request.Claims {
			rows = append(rows, []any{request.Cluster, claim.Kind, claim.Scope, claim.Name, claim.Exclusive})
		}
	}
	err = tx.ExecEach(`
		INSERT INTO claims (cluster, kind, scope, name, exclusive, held, reserved, workspace) VALUES (?, ?, ?, ?, ?, FALSE, TRUE, @workspace)
		ON CONFLICT (cluster, workspace, addon, forgotten, kind, scope, name) DO UPDATE SET reserved = TRUE`, rows)
	return obstacles, db.Wrap(err, "reserve the claims")
}

// Obstacles returns what Reserve would, and reserves nothing.
func Obstacles(tx *db.Tx, requests ...Request) (map[string]string, error) {
	requests = slices.DeleteFunc(slices.Clone(requests), func(r Request) bool { return len(r.Claims) == 0 })
	if len(requests) == 0 {
		return nil, nil
	}
	known, err := relevantTo(tx, requests)
	if err != nil {
		return nil, err
	}
	obstacles := map[string]string{}
	for _, request := range requests {
		taken := slices.IndexFunc(request.Claims, func(claim inventory.Claim) bool { return !known.allows(claim, request.Cluster) })
		if taken >= 0 {
			claim := request.Claims[taken]
			obstacles[request.Cluster] = fmt.Sprintf("another cluster has taken a %s of %s that it needs", claim.Kind, claim.Scope)
			continue
		}
		for _, claim := range request.Claims {
			known.add(claim, inventory.Holder{Cluster: request.Cluster})
		}
	}
	return obstacles, nil
}

// Replace is Reserve for one cluster, in place of all that it had reserved.
func Replace(tx *db.Tx, cluster string, wanted []inventory.Claim) (obstacle string, _ error) {
	if err := CancelReservations(tx, cluster); err != nil {
		return "", err
	}
	obstacles, err := Reserve(tx, Request{cluster, wanted})
	return obstacles[cluster], err
}

type holders map[inventory.Claim]sets.Set[inventory.Holder]

func (h holders) add(claim inventory.Claim, holder inventory.Holder) {
	if h[claim] == nil {
		h[claim] = sets.New[inventory.Holder]()
	}
	h[claim].Insert(holder)
}

// relevantTo reads the claims that some clusters have, and those of others that may stand in their way.
func relevantTo(tx *db.Tx, requests []Request) (holders, error) {
	var clusters, names, uniqueValues []string
	for _, request := range requests {
		clusters = append(clusters, request.Cluster)
		for _, claim := range request.Claims {
			names = append(names, claim.Name)
			if claim.Kind == inventory.ValueClaim {
				uniqueValues = append(uniqueValues, claim.Name)
			}
		}
	}
	own, err := OfClusters(tx, clusters...)
	if err != nil {
		return nil, err
	}
	exclusive, err := holdings(tx, `exclusive AND name IN (@list)`, names)
	if err != nil {
		return nil, err
	}
	shared, err := holdings(tx, `NOT exclusive AND name IN (@list)`, uniqueValues)
	if err != nil {
		return nil, err
	}
	known := holders{}
	for _, holding := range slices.Concat(own, exclusive, shared) {
		known.add(holding.Claim, holding.Holder)
	}
	return known, nil
}

// allows also refuses a value that one cluster shares and another claims as unique. No index can forbid that pair,
// but the workspace has one writer at a time.
func (h holders) allows(claim inventory.Claim, cluster string) bool {
	if h[claim].Has(inventory.Holder{Cluster: cluster}) {
		return true
	}
	if claim.Exclusive && len(h[claim]) > 0 {
		return false
	}
	opposite, isValue := claim.Opposite()
	return !isValue || !slices.ContainsFunc(h[opposite].UnsortedList(), func(other inventory.Holder) bool { return other.Cluster != cluster })
}

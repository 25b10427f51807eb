package claims

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// Request is the claims that one unit's plan needs.
type Request struct {
	Unit   string
	Claims []inventory.Claim
}

// Reserve sets claims aside for some units, in their order. A unit gets all of its claims or none.
// It returns, by unit, why one has got none. A claim that the unit has already is always granted.
func Reserve(tx *db.Tx, requests ...Request) (obstacles map[string]string, _ error) {
	granted, obstacles, err := decide(tx, requests)
	if err != nil {
		return nil, err
	}
	err = tx.ExecEach(`
		INSERT INTO claims (unit, kind, scope, name, exclusive, borrowed, held, reserved, workspace) VALUES (?, ?, ?, ?, ?, ?, FALSE, TRUE, @workspace)
		ON CONFLICT (unit, workspace, forgotten, kind, scope, name) DO UPDATE SET reserved = TRUE`, granted)
	return obstacles, db.Wrap(err, "reserve the claims")
}

// Obstacles returns what Reserve would, and reserves nothing.
func Obstacles(tx *db.Tx, requests ...Request) (map[string]string, error) {
	_, obstacles, err := decide(tx, requests)
	return obstacles, err
}

// decide returns the arguments of a row for each claim that can be granted.
func decide(tx *db.Tx, requests []Request) (granted [][]any, obstacles map[string]string, _ error) {
	requests = slices.DeleteFunc(slices.Clone(requests), func(r Request) bool { return len(r.Claims) == 0 })
	if len(requests) == 0 {
		return nil, nil, nil
	}
	known, err := relevantTo(tx, requests)
	if err != nil {
		return nil, nil, err
	}

	obstacles = map[string]string{}
	for _, request := range requests {
		taken := slices.IndexFunc(request.Claims, func(claim inventory.Claim) bool { return !known.allows(claim, request.Unit) })
		if taken >= 0 {
			claim := request.Claims[taken]
			obstacles[request.Unit] = fmt.Sprintf("another cluster has taken a %s of %s that it needs", claim.Kind, claim.Scope)
			continue
		}
		for _, claim := range request.Claims {
			borrowed := claim.Exclusive && known[claim].Len() > 0
			granted = append(granted, []any{request.Unit, claim.Kind, claim.Scope, claim.Name, claim.Exclusive, borrowed})
			known.add(claim, inventory.Holder{Unit: request.Unit})
		}
	}
	return granted, obstacles, nil
}

// Replace is Reserve for one unit, in place of all that it had reserved.
func Replace(tx *db.Tx, unit string, wanted []inventory.Claim) (obstacle string, _ error) {
	if err := CancelReservations(tx, unit); err != nil {
		return "", err
	}
	obstacles, err := Reserve(tx, Request{unit, wanted})
	return obstacles[unit], err
}

type holders map[inventory.Claim]sets.Set[inventory.Holder]

func (h holders) add(claim inventory.Claim, holder inventory.Holder) {
	if h[claim] == nil {
		h[claim] = sets.New[inventory.Holder]()
	}
	h[claim].Insert(holder)
}

// relevantTo reads the claims that some units have, and those of others that may stand in their way.
func relevantTo(tx *db.Tx, requests []Request) (holders, error) {
	var units, names, uniqueValues []string
	for _, request := range requests {
		units = append(units, request.Unit)
		for _, claim := range request.Claims {
			names = append(names, claim.Name)
			if claim.Kind == inventory.ValueClaim {
				uniqueValues = append(uniqueValues, claim.Name)
			}
		}
	}
	own, err := OfUnits(tx, units...)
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
func (h holders) allows(claim inventory.Claim, unit string) bool {
	if h[claim].Has(inventory.Holder{Unit: unit}) {
		return true
	}
	hasRival := func(claim inventory.Claim) bool {
		return slices.ContainsFunc(h[claim].UnsortedList(), func(other inventory.Holder) bool { return other.IsRivalOf(unit) })
	}
	if claim.Exclusive && hasRival(claim) {
		return false
	}
	opposite, isValue := claim.Opposite()
	return !isValue || !hasRival(opposite)
}

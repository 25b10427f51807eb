package inventory

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// The kinds of thing that a cluster can claim.
const (
	RecordClaim = "record"
	ValueClaim  = "value"
	// SharedValueClaim is on a value that is unique only in another version of the cluster's template. Any number of
	// clusters may have it, but none while another has the ValueClaim.
	SharedValueClaim = "shared value"
)

// Claim names a record, by catalog and name, or a unique value, by parameter
// and digest: the value itself may be a password.
type Claim struct {
	Kind      string `json:"kind" db:"kind"`
	Scope     string `json:"scope" db:"scope"`
	Name      string `json:"name" db:"name"`
	Exclusive bool   `json:"exclusive,omitempty" db:"exclusive"`
}

// Claim returns the claim on one of the catalog's records.
func (c *Catalog) Claim(record string) Claim {
	return Claim{Kind: RecordClaim, Scope: c.Name, Name: record, Exclusive: c.Exclusive()}
}

// ClaimValue returns the claims on a value of a unique parameter. It is unique
// among all clusters that have such a parameter under one of the keys, whatever
// their template. It is claimed as typed too, for versions that give it no format.
func ClaimValue(p *form.Param, keys []string, text string, digests revision.Key) (claims []Claim) {
	for _, key := range keys {
		for _, spelling := range slices.Compact([]string{text, form.Canonical(p.FormField, text)}) {
			claims = append(claims, Claim{Kind: ValueClaim, Scope: key, Name: digests.Digest([]byte(spelling)), Exclusive: true})
		}
	}
	return claims
}

// UniqueValues yields each value of a filled form that no other may have.
func UniqueValues(schema *form.Schema, answers form.Answers) iter.Seq2[*form.Param, string] {
	return func(yield func(*form.Param, string) bool) {
		for _, p := range schema.Params {
			answer := answers[p.Key]
			if !p.Unique || p.Catalog != "" || answer.Origin == v1.OriginPlaceholder || answer.IsPlaceholder {
				continue
			}
			for _, text := range answer.Texts() {
				if text != "" && !yield(p, text) {
					return
				}
			}
		}
	}
}

// Holding is a claim that a cluster has, or that an accepted plan reserves for it.
type Holding struct {
	Claim
	Holder
	// Reserved tells that only a plan that is not yet released has it.
	Reserved bool `db:"reserved"`
	// Leaving tells that the cluster's spec no longer has it, but the cluster may still be using it.
	Leaving bool `db:"leaving"`
}

// Holder is the unit behind a claim.
type Holder struct {
	// Unit is a cluster's name, or CLUSTER/ADDON.
	Unit string `db:"unit"`
	// Forgotten tells that the cluster was deleted from Slipway but left running.
	Forgotten bool `db:"forgotten"`
}

// Cluster returns the name of the unit's cluster.
func (h Holder) Cluster() string {
	cluster, _ := v1.SplitUnit(h.Unit)
	return cluster
}

// IsRivalOf reports whether the holder keeps a unit from an exclusive claim. Units of one cluster may have the same, as while an object moves.
func (h Holder) IsRivalOf(unit string) bool {
	return h.Forgotten || h.Cluster() != Holder{Unit: unit}.Cluster()
}

func (h Holder) String() string {
	cluster, addon := v1.SplitUnit(h.Unit)
	name := "cluster " + cluster
	if h.Forgotten {
		name = "the forgotten " + name
	}
	if addon != "" {
		name = "add-on " + addon + " of " + name
	}
	return name
}

// Holdings tells who has what in the stored state. It is used from many goroutines, and gives the same answer each time.
type Holdings interface {
	// On returns who has a claim that is exclusive, or on a shared value.
	On(Claim) []Holder
	// ReservedFor returns what only a cluster's open plan has.
	ReservedFor(cluster string) []Claim
}

// HoldingIndex is the Holdings of a list. Its zero value has none.
type HoldingIndex struct {
	holders  map[Claim][]Holder
	reserved map[string][]Claim
}

// IndexHoldings returns that of some holdings.
func IndexHoldings(all []Holding) HoldingIndex {
	index := HoldingIndex{holders: make(map[Claim][]Holder, len(all)), reserved: map[string][]Claim{}}
	for _, holding := range all {
		index.holders[holding.Claim] = append(index.holders[holding.Claim], holding.Holder)
		if holding.Reserved {
			index.reserved[holding.Unit] = append(index.reserved[holding.Unit], holding.Claim)
		}
	}
	return index
}

// On implements Holdings.
func (i HoldingIndex) On(claim Claim) []Holder { return i.holders[claim] }

// ReservedFor implements Holdings.
func (i HoldingIndex) ReservedFor(cluster string) []Claim { return i.reserved[cluster] }

// Ledger tells who has each exclusive claim while a change is worked out.
type Ledger struct {
	stored Holdings
	// taken and sharers hold what has been claimed since: exclusive claims, and SharedValueClaims.
	taken   map[Claim]Holder
	sharers map[Claim]map[string]bool
	// firstFree is, for each catalog, a position before which no record is free.
	firstFree map[string]int
}

// NewLedger starts from the stored holdings, which may be nil.
func NewLedger(stored Holdings) *Ledger {
	if stored == nil {
		stored = HoldingIndex{}
	}
	return &Ledger{stored: stored, taken: map[Claim]Holder{}, sharers: map[Claim]map[string]bool{}, firstFree: map[string]int{}}
}

// holder returns who has a claim to itself.
func (l *Ledger) holder(claim Claim) (Holder, bool) {
	if holder, taken := l.taken[claim]; taken || !claim.Exclusive {
		return holder, taken
	}
	if stored := l.stored.On(claim); len(stored) > 0 {
		return stored[0], true
	}
	return Holder{}, false
}

// Take gives a claim to a cluster, or reports who has it. A repeat by the same
// cluster succeeds, since a record may serve two of its fields.
func (l *Ledger) Take(claim Claim, cluster string) (rival Holder, ok bool) {
	other, found := l.rivalInOtherVersion(claim, cluster)
	if found {
		return other, false
	}
	if claim.Kind == SharedValueClaim {
		l.Share(claim, cluster)
	}
	if !claim.Exclusive {
		return Holder{}, true
	}
	holder, taken := l.holder(claim)
	if taken && holder.IsRivalOf(cluster) {
		return holder, false
	}
	l.taken[claim] = Holder{Unit: cluster}
	return Holder{}, true
}

// TakenByOther reports whether another unit has claimed something since the ledger was made.
func (l *Ledger) TakenByOther(claim Claim, unit string) bool {
	holder, taken := l.taken[claim]
	return taken && holder.Unit != unit
}

// Free yields the records that a cluster may take: those that an earlier plan
// reserved for it, then those that nobody has, in catalog order.
func (l *Ledger) Free(c *Catalog, cluster string) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for _, claim := range l.stored.ReservedFor(cluster) {
			record, ok := c.Record(claim.Name)
			if ok && claim == c.Claim(claim.Name) && !yield(record) {
				return
			}
		}
		allTaken := true
		for position, record := range c.From(l.firstFree[c.Name]) {
			if allTaken {
				l.firstFree[c.Name] = position
			}
			_, taken := l.holder(c.Claim(record.Name))
			allTaken = allTaken && taken
			if !taken && !yield(record) {
				return
			}
		}
	}
}

// Filter is the text that each of some fields of a record must have.
type Filter map[string]string

// Matches reports whether a record passes. A list passes if any item does.
func (f Filter) Matches(record Record) bool {
	for field, wanted := range f {
		answer, ok := record.Answers.Active(field)
		if !ok || !slices.Contains(answer.Texts(), wanted) {
			return false
		}
	}
	return true
}

// String completes "records", as in ` with site "oslo"`.
func (f Filter) String() string {
	text, word := "", "with"
	for _, field := range slices.Sorted(maps.Keys(f)) {
		text += fmt.Sprintf(" %s %s %q", word, field, f[field])
		word = "and"
	}
	return text
}

package inventory

import (
	"maps"
	"slices"
)

// Opposite returns the shared claim on the value of an exclusive one, and the other way round. A record's claim has none.
func (c Claim) Opposite() (Claim, bool) {
	switch c.Kind {
	case ValueClaim:
		return Claim{Kind: SharedValueClaim, Scope: c.Scope, Name: c.Name}, true
	case SharedValueClaim:
		return Claim{Kind: ValueClaim, Scope: c.Scope, Name: c.Name, Exclusive: true}, true
	}
	return Claim{}, false
}

// Share notes that a cluster has a SharedValueClaim, whoever else has the value.
func (l *Ledger) Share(claim Claim, cluster string) {
	if l.sharers[claim] == nil {
		l.sharers[claim] = map[string]bool{}
	}
	l.sharers[claim][cluster] = true
}

// Shares reports whether a cluster has a SharedValueClaim.
func (l *Ledger) Shares(claim Claim, cluster string) bool { return l.sharers[claim][cluster] }

// rivalInOtherVersion finds another cluster with the opposite claim. A cluster keeps an exclusive claim that it has.
func (l *Ledger) rivalInOtherVersion(claim Claim, cluster string) (rival Holder, found bool) {
	opposite, isValue := claim.Opposite()
	if !isValue || l.holders[claim] == (Holder{Cluster: cluster}) {
		return Holder{}, false
	}
	holder, taken := l.holders[opposite]
	if taken {
		return holder, holder.Cluster != cluster
	}
	for _, other := range slices.Sorted(maps.Keys(l.sharers[opposite])) {
		if other != cluster {
			return Holder{Cluster: other}, true
		}
	}
	return Holder{}, false
}

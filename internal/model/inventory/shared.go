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
func (l *Ledger) Shares(claim Claim, cluster string) bool {
	isOwn := func(holder Holder) bool { return holder.Unit == cluster }
	return l.sharers[claim][cluster] || slices.ContainsFunc(l.stored.On(claim), isOwn)
}

func (l *Ledger) sharersOf(claim Claim) []string {
	clusters := slices.Collect(maps.Keys(l.sharers[claim]))
	for _, holder := range l.stored.On(claim) {
		clusters = append(clusters, holder.Unit)
	}
	return clusters
}

// rivalInOtherVersion finds another cluster with the opposite claim. A cluster keeps an exclusive claim that it has.
func (l *Ledger) rivalInOtherVersion(claim Claim, cluster string) (rival Holder, found bool) {
	opposite, isValue := claim.Opposite()
	if !isValue {
		return Holder{}, false
	}
	if own, _ := l.holder(claim); own == (Holder{Unit: cluster}) {
		return Holder{}, false
	}
	if opposite.Exclusive {
		holder, taken := l.holder(opposite)
		return holder, taken && holder.IsRivalOf(cluster)
	}
	others := slices.DeleteFunc(l.sharersOf(opposite), func(other string) bool { return !Holder{Unit: other}.IsRivalOf(cluster) })
	if len(others) == 0 {
		return Holder{}, false
	}
	return Holder{Unit: slices.Min(others)}, true
}

package chart

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path"
	"slices"
)

// maxDraws bounds the draws that are recorded for one chart. Beyond it, results follow only the order of the calls.
const maxDraws = 10_000

// Draw records one random result of a chart, so that it stays in its field and can be rotated alone.
type Draw struct {
	// Name is what users call it, and Function is the template function that produced it.
	Name     string `json:"name"`
	Function string `json:"function"`
	// Place is a digest of the call site. Turn is the result's sequence number there, which is never used for two items
	// of a range. The result is derived from Place, Turn and Salt.
	Place string `json:"place"`
	Turn  int    `json:"turn"`
	Salt  string `json:"salt,omitempty"`
	// Kept is the result's key in Entropy.Kept, if it is there.
	Kept string `json:"kept,omitempty"`
	// InUse is the certificate that a lookup has found in its place, in PEM. ReplacesCA tells that it cannot be renewed without its CA.
	InUse      string `json:"inUse,omitempty"`
	ReplacesCA bool   `json:"replacesCA,omitempty"`
	// InRange is true if the call was made in a range. Owners are then the fields that hold the result.
	InRange bool    `json:"inRange,omitempty"`
	Owners  []Owner `json:"owners,omitempty"`
	// Unused is true if the chart no longer asks for it. It is kept in case its item returns.
	Unused bool `json:"unused,omitempty"`
}

// call is a draw as one run has made it.
type call struct {
	Draw
	position
	// ordinal counts the calls of its place within one item of a range.
	ordinal int
	// label names the file and what the result is for. object is the name of the object that holds the result.
	label, object string
	source        source
}

// source is a file that is being executed: the digest of its text, how many draws it has made, and its call depth.
type source struct {
	position
	depth int
}

// position identifies a call across runs: its place, and how many calls that has made before.
type position struct {
	place string
	index int
}

// assignment holds, by place, the draws that calls take in their order.
type assignment map[string][]Draw

func assign(draws []Draw) assignment {
	a := assignment{}
	for _, d := range draws {
		a[d.Place] = append(a[d.Place], d)
	}
	return a
}

func lastTurn(draws []Draw) (last int) {
	for _, d := range draws {
		last = max(last, d.Turn)
	}
	return last
}

func shortDigest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// runWithStableDraws runs the chart so that each random result stays with the field that has it, unless it is to be
// rotated.
// It returns the draws to store.
func (c *Chart) runWithStableDraws(in Input) (*run, []Draw) {
	stored := in.Entropy.Draws
	keptBefore := maps.Clone(in.Entropy.Kept)
	in.Entropy.assigned = assign(stored)
	r := c.run(in, false)
	if in.Entropy.Make == nil || r.problems != nil || len(r.calls) > maxDraws {
		return r, stored
	}
	r.findOwners()
	draws := match(r.calls, stored)
	if err := in.Entropy.rotate(r.calls, draws); err != nil {
		r.problems.Add(c.position(c.Name), "chart", "rotate a random value: %v", err)
		return r, stored
	}
	moved := false
	for i, made := range r.calls {
		moved = moved || made.Turn != draws[i].Turn || made.Salt != draws[i].Salt
	}
	if moved {
		in.Entropy.assigned = assign(draws)
		r = c.run(in, false)
	}
	used := r.recordKept(draws)
	maps.DeleteFunc(in.Entropy.Kept, func(name, _ string) bool {
		_, old := keptBefore[name]
		return !old && !used[name]
	})
	return r, draws
}

// recordKept sets each draw's Kept, and returns the keys of the kept results that the run has used.
func (r *run) recordKept(draws []Draw) map[string]bool {
	used := map[string]bool{r.nowKey(): true}
	names := map[position]string{}
	for _, made := range r.calls {
		if _, kept := r.in.Entropy.Kept[made.Kept]; kept {
			used[made.Kept] = true
			names[position{made.Place, made.Turn}] = made.Kept
		}
	}
	for i, d := range draws {
		draws[i].Kept = names[position{d.Place, d.Turn}]
	}
	return used
}

func (r *run) nowKey() string { return keptKey(r.digest("now")) }

func keptKey(digest []byte) string { return hex.EncodeToString(digest[:16]) }

// rotate gives the draws that are named in Rotate a new salt. If another file includes theirs, as for a checksum that
// restarts pods, the same call there gets one too.
func (e Entropy) rotate(calls []call, draws []Draw) (err error) {
	const saltLength = 22
	inFiles := map[position]bool{}
	for i, c := range calls {
		if c.source.depth == 1 && slices.Contains(e.Rotate, draws[i].Name) {
			inFiles[c.source.position] = true
		}
	}
	for i, c := range calls {
		d := draws[i]
		included := c.source.depth > 1 && inFiles[c.source.position]
		if !included && !slices.Contains(e.Rotate, d.Name) {
			continue
		}
		delete(e.Kept, d.Kept)
		if draws[i].Salt, err = e.Make(Call{"randAlphaNum", []any{saltLength}}); err != nil {
			return err
		}
	}
	return nil
}

// WithRotations returns a copy of draws with the salts that have changed from before to after.
func WithRotations(draws, before, after []Draw) []Draw {
	salts := map[position]string{}
	for _, d := range after {
		salts[position{d.Place, d.Turn}] = d.Salt
	}
	for _, d := range before {
		at := position{d.Place, d.Turn}
		if salts[at] == d.Salt {
			delete(salts, at)
		}
	}
	draws = slices.Clone(draws)
	for i, d := range draws {
		draws[i].Salt = cmp.Or(salts[position{d.Place, d.Turn}], d.Salt)
	}
	return draws
}

// matchRules pair calls with the stored draws of their place, the most reliable rule first.
// Each returns the keys of a call and of a stored draw, which match if they share one.
var matchRules = []func(d Draw, isStored bool) []string{
	func(d Draw, _ bool) []string { return ownerKeys(d, func(o Owner) string { return o.Field + o.Item }) },
	// Something beside the result has changed in its line, or in its unnamed item of a list.
	func(d Draw, _ bool) []string {
		if d.Unused {
			return nil
		}
		return ownerKeys(d, func(o Owner) string { return o.Field })
	},
	// Where one of the two has no owner, only their order is left.
	func(d Draw, isStored bool) []string {
		return anyIf(isStored && (!d.Unused || d.Owners == nil) || !isStored && d.Owners == nil)
	},
	func(d Draw, isStored bool) []string { return anyIf(!isStored || d.Owners == nil && !d.Unused) },
}

func anyIf(matches bool) []string {
	if matches {
		return []string{""}
	}
	return nil
}

func ownerKeys(d Draw, key func(Owner) string) (keys []string) {
	for _, owner := range d.Owners {
		keys = append(keys, key(owner))
	}
	return keys
}

// match returns a draw for each call, in their order, and then the stored draws that none has taken.
func match(calls []call, stored []Draw) []Draw {
	draws := make([]Draw, len(calls))
	taken := make([]bool, len(stored))
	for i, c := range calls {
		draws[i] = c.Draw
		draws[i].Turn = 0
		draws[i].Salt = ""
		draws[i].Kept = ""
		draws[i].InUse, draws[i].ReplacesCA = "", false
	}
	for _, keysOf := range matchRules {
		pair(draws, stored, taken, keysOf)
	}
	last := map[string]int{}
	for _, d := range stored {
		last[d.Place] = max(last[d.Place], d.Turn)
	}
	for i, d := range draws {
		if d.Turn == 0 {
			last[d.Place]++
			draws[i].Turn = last[d.Place]
		}
	}
	name(draws, calls)
	for i, d := range stored {
		if !taken[i] {
			d.Unused = true
			draws = append(draws, d)
		}
	}
	return draws
}

// pair matches each draw that has no Turn yet with the first free stored draw that shares one of its keys.
func pair(draws, stored []Draw, taken []bool, keysOf func(Draw, bool) []string) {
	queues := map[string][]int{}
	for i, d := range stored {
		for _, key := range keysOf(d, true) {
			queues[d.Place+key] = append(queues[d.Place+key], i)
		}
	}
	for rank := range maxOwners { // A draw's first key is its most reliable, so all first keys go before any second.
		for i := range draws {
			d := &draws[i]
			if d.Turn != 0 {
				continue
			}
			keys := keysOf(*d, false)
			if rank >= len(keys) {
				continue
			}
			queue := queues[d.Place+keys[rank]]
			for len(queue) > 0 && d.Turn == 0 {
				next := queue[0]
				queue = queue[1:]
				if taken[next] {
					continue
				}
				taken[next] = true
				d.Turn = stored[next].Turn
				d.Salt = stored[next].Salt
				d.Kept = stored[next].Kept
			}
			queues[d.Place+keys[rank]] = queue
		}
	}
}

// name gives each draw a unique name. Equal names are numbered by Turn, so the order of a list does not matter.
func name(draws []Draw, calls []call) {
	order := make([]int, len(calls))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return draws[a].Turn - draws[b].Turn })
	seen := map[string]int{}
	for _, i := range order {
		label := path.Join(calls[i].label, calls[i].object)
		seen[label]++
		draws[i].Name = label
		if seen[label] > 1 {
			draws[i].Name = fmt.Sprintf("%s#%d", label, seen[label])
		}
	}
}

// WithLater returns the draws of an earlier release, plus those that a later one has added, marked as unused.
// So after an undo, no other item gets one of their results.
func WithLater(earlier, later []Draw) []Draw {
	known := map[position]bool{}
	for _, d := range earlier {
		known[position{d.Place, d.Turn}] = true
	}
	draws := slices.Clone(earlier)
	for _, d := range later {
		if !known[position{d.Place, d.Turn}] {
			d.Unused = true
			draws = append(draws, d)
		}
	}
	return draws
}

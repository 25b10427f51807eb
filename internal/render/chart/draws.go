package chart

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// mostDraws bounds what is recorded for one chart. Beyond it, results go by their turns alone.
const mostDraws = 10_000

// Draw records one random result of a chart, so that it stays where it is and can be rotated alone.
type Draw struct {
	// Name is what users call it, and Function what has made it.
	Name     string `json:"name"`
	Function string `json:"function"`
	// Place is a digest of where the call is written. The result is derived from that, the Turn and the Salt.
	// A place never gives one turn to two items of a range.
	Place string `json:"place"`
	Turn  int    `json:"turn"`
	Salt  string `json:"salt,omitempty"`
	// Kept is the result's key in Entropy.Kept, if it is there.
	Kept string `json:"kept,omitempty"`
	// InRange tells that the call was made in a range. Owners are the fields that then have the result.
	InRange bool    `json:"inRange,omitempty"`
	Owners  []Owner `json:"owners,omitempty"`
	// Unused tells that the chart no longer asks for it. It is kept for an item that comes back.
	Unused bool `json:"unused,omitempty"`
}

// call is a draw as one run has made it.
type call struct {
	Draw
	position
	// ordinal counts the calls of its place within one item of a range.
	ordinal int
	// label names the file and what the result is for, and object what has the result.
	label, object string
	source        source
}

// source is a running file: the digest of its text, how many draws it has made, and the depth of calls at which it runs.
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

// nextCall returns the call that a place makes now, with the draw that is assigned to it, or else a new turn.
func (r *run) nextCall(place, function string) call {
	id := shortDigest(place)
	c := call{position: position{id, r.draws[id]}, ordinal: r.drawsInItem[id]}
	r.draws[id]++
	r.drawsInItem[id]++
	if last := len(r.sources) - 1; last >= 0 {
		r.sources[last].index++
		c.source = r.sources[last]
	}
	assigned := r.in.Entropy.assigned[id]
	if c.index < len(assigned) {
		c.Draw = assigned[c.index]
	} else {
		if r.lastTurns[id] == 0 {
			r.lastTurns[id] = lastTurn(assigned)
		}
		r.lastTurns[id]++
		c.Turn = r.lastTurns[id]
	}
	c.Place, c.Function, c.InRange, c.Unused = id, function, c.InRange || r.ranges > 0, false
	file := strings.TrimSuffix(strings.TrimPrefix(r.file, r.chart.Name), path.Ext(r.file))
	file = strings.ReplaceAll(strings.ReplaceAll(file, "/templates/", "/"), "/charts/", "/")
	c.label = strings.TrimPrefix(file, "/") + "/" + cmp.Or(strings.TrimPrefix(r.site, "$"), function)
	return c
}

// settle runs the chart so that each random result stays with the field that has it, unless it is to be rotated.
// It returns the draws to store.
func (c *Chart) settle(in Input) (*run, []Draw) {
	stored, keptBefore := in.Entropy.Draws, maps.Clone(in.Entropy.Kept)
	in.Entropy.assigned = assign(stored)
	r := c.run(in, false)
	if in.Entropy.Make == nil || r.problems != nil || len(r.calls) > mostDraws {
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
	used := r.noteKept(draws)
	maps.DeleteFunc(in.Entropy.Kept, func(name, _ string) bool {
		_, old := keptBefore[name]
		return !old && !used[name]
	})
	return r, draws
}

// noteKept tells the draws which kept results the run has used, and returns the keys of those.
func (r *run) noteKept(draws []Draw) map[string]bool {
	used, names := map[string]bool{r.nowKey(): true}, map[position]string{}
	for _, made := range r.calls {
		if _, kept := r.in.Entropy.Kept[made.Kept]; kept {
			used[made.Kept], names[position{made.Place, made.Turn}] = true, made.Kept
		}
	}
	for i, d := range draws {
		draws[i].Kept = names[position{d.Place, d.Turn}]
	}
	return used
}

func (r *run) nowKey() string { return keptKey(r.digest("now")) }

func keptKey(digest []byte) string { return hex.EncodeToString(digest[:16]) }

// rotate gives the draws that are named in Rotate another result. Where another file includes theirs,
// as for a checksum that restarts pods, the same call there gets one too.
func (e Entropy) rotate(calls []call, draws []Draw) (err error) {
	const saltLength = 22
	inFiles := map[position]bool{}
	for i, c := range calls {
		if c.source.depth == 1 && slices.Contains(e.Rotate, draws[i].Name) {
			inFiles[c.source.position] = true
		}
	}
	for i, c := range calls {
		d, included := draws[i], c.source.depth > 1 && inFiles[c.source.position]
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

// WithRotations returns draws with the salts that have changed between two other lists.
func WithRotations(draws, before, after []Draw) []Draw {
	salts := map[position]string{}
	for _, d := range after {
		salts[position{d.Place, d.Turn}] = d.Salt
	}
	for _, d := range before {
		if at := (position{d.Place, d.Turn}); salts[at] == d.Salt {
			delete(salts, at)
		}
	}
	draws = slices.Clone(draws)
	for i, d := range draws {
		draws[i].Salt = cmp.Or(salts[position{d.Place, d.Turn}], d.Salt)
	}
	return draws
}

// matchRules pair calls with stored draws of their place, the surest rule first.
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
	draws, taken := make([]Draw, len(calls)), make([]bool, len(stored))
	for i, c := range calls {
		draws[i] = c.Draw
		draws[i].Turn, draws[i].Salt, draws[i].Kept = 0, "", ""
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

// pair gives each draw that has no turn yet that of the first free stored draw with one of its keys.
func pair(draws, stored []Draw, taken []bool, keysOf func(Draw, bool) []string) {
	queues := map[string][]int{}
	for i, d := range stored {
		for _, key := range keysOf(d, true) {
			queues[d.Place+key] = append(queues[d.Place+key], i)
		}
	}
	for rank := range mostOwners { // A draw's first key is its surest, so all first keys go before any second.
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
			for ; len(queue) > 0 && d.Turn == 0; queue = queue[1:] {
				if old := stored[queue[0]]; !taken[queue[0]] {
					d.Turn, d.Salt, d.Kept, taken[queue[0]] = old.Turn, old.Salt, old.Kept, true
				}
			}
			queues[d.Place+keys[rank]] = queue
		}
	}
}

// name gives each draw a name of its own. Equal ones are numbered by their turns, so a list's order does not matter.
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

// WithLater returns the draws of an earlier release, and as unused those that a later one has added.
// So after an undo, no other item gets what one of those had.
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

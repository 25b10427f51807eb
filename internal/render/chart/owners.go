package chart

import (
	"encoding/base64"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// A chart may encode, hash or cut a random result before it prints it. So the field that
// has one is found by trials: it is the field that changes when that result does.

const (
	// maxTrials bounds the runs that one render spends on that. Results that it does not reach have no owner.
	maxTrials = 100
	maxOwners = 8
)

// Owner is a field that has a random result. Both parts are digests.
type Owner struct {
	// Field identifies the object and the path in it. List items are identified by their names.
	Field string `json:"field"`
	// Item identifies what is next to the result: in a list item without a name, before it in its line, or in a line
	// above.
	Item string `json:"item"`
}

// randomField is a scalar that random results change.
type randomField struct {
	object int
	// steps are the indexes that lead to it.
	steps      []int
	path, item string
	encoded    bool
	// lines has the whole text as one line if randomness changes their number.
	lines []string
	// labels holds, for each line that is random, the texts that distinguish it from the others, the most reliable
	// first.
	labels [][]string
}

// findOwners sets the Owners of the calls whose place draws in a range.
func (r *run) findOwners() {
	series := r.seriesInRanges()
	if series == nil {
		return
	}
	in := r.in
	in.Entropy.shifted = true
	var fields []randomField
	for i, other := range r.counterparts(r.chart.run(in, true)) {
		root := r.objects[i].Root
		id := identity(root)
		if other != nil && id == identity(other) { // A random name identifies nothing.
			fields = randomFields(fields, root, other, randomField{object: i, path: id})
		}
	}
	trials := 0
	for _, members := range series {
		width := max(1, bits.Len(uint(len(members)-1)))
		trials += 2 * width
		if trials > maxTrials {
			return
		}
		r.attribute(members, width, fields)
	}
}

// seriesInRanges clears all owners, and groups the calls that are the same call for different items.
func (r *run) seriesInRanges() (series [][]*call) {
	inRange := map[string]bool{}
	numbers := map[position]int{}
	for i, c := range r.calls {
		inRange[c.Place] = inRange[c.Place] || c.InRange
		r.calls[i].Owners = nil
	}
	for i, c := range r.calls {
		if !inRange[c.Place] {
			continue
		}
		key := position{c.Place, c.ordinal}
		if _, known := numbers[key]; !known {
			numbers[key] = len(series)
			series = append(series, nil)
		}
		series[numbers[key]] = append(series[numbers[key]], &r.calls[i])
	}
	return series
}

func identity(root *v1.Node) string {
	return fmt.Sprintf("%q %q %q",
		root.TextOf("kind"), root.TextOf("metadata", "namespace"), root.TextOf("metadata", "name"))
}

// attribute runs two trials for each bit of a member's number: one shifts the members that have the bit, and one the
// others. A line that has one member's result changes in exactly one trial of each pair, and those spell its number.
func (r *run) attribute(members []*call, width int, fields []randomField) {
	changes := map[[2]int][2]int{}
	for trial := range 2 * width {
		bit, value := trial/2, trial%2
		in := r.in
		in.Entropy.shift = map[position]bool{}
		for number, c := range members {
			if number>>bit&1 == value {
				in.Entropy.shift[c.position] = true
			}
		}
		if len(in.Entropy.shift) == 0 {
			continue
		}
		others := r.counterparts(r.chart.run(in, true))
		for i, f := range fields {
			for _, line := range f.changedLines(others[f.object]) {
				masks := changes[[2]int{i, line}]
				masks[value] |= 1 << bit
				changes[[2]int{i, line}] = masks
			}
		}
	}
	for i, f := range fields {
		for line, labels := range f.labels {
			masks := changes[[2]int{i, line}]
			if masks[0]^masks[1] != 1<<width-1 || masks[1] >= len(members) {
				continue
			}
			object := r.objects[f.object].Root.TextOf("metadata", "name")
			for _, label := range labels {
				members[masks[1]].addOwner(object, f.path, f.item+label)
			}
		}
	}
}

func (c *call) addOwner(object, path, item string) {
	if c.Owners == nil {
		c.object = object
	}
	owner := Owner{shortDigest(path), shortDigest(fmt.Sprint(item, " ", c.ordinal))}
	if len(c.Owners) < maxOwners && !slices.Contains(c.Owners, owner) {
		c.Owners = append(c.Owners, owner)
	}
}

// randomFields appends the scalars in which a node differs from its counterpart.
func randomFields(fields []randomField, node, other *v1.Node, at randomField) []randomField {
	if node == other || len(node.Items) > 0 && !sameStructure(node, other) {
		return fields
	}
	if node.Text != other.Text {
		return append(fields, at.between(node.Text, other.Text))
	}
	for i, item := range node.Items {
		next := at
		next.steps = append(slices.Clip(at.steps), i)
		name := itemName(item, other.Items[i])
		switch {
		case node.Kind == v1.MapNode:
			next.path += fmt.Sprintf(" %q", item.Key)
			next.encoded = len(at.steps) == 1 && node.Key == "data" && strings.HasPrefix(at.path, `"Secret"`)
		case name != "":
			next.path += fmt.Sprintf(" [%q]", name)
		default:
			next.item += fixedScalars(item, other.Items[i])
		}
		fields = randomFields(fields, item, other.Items[i], next)
	}
	return fields
}

// itemName returns what identifies an item of a list, or "".
func itemName(item, other *v1.Node) string {
	for _, key := range []string{"name", "username", "user", "id"} {
		name := item.TextOf(key)
		if name != "" && name == other.TextOf(key) {
			return name
		}
	}
	return ""
}

// fixedScalars returns the fields of a list's item that are not random.
func fixedScalars(item, other *v1.Node) string {
	var text strings.Builder
	for _, field := range item.Items {
		if field.Text != "" && field.Text == other.TextOf(field.Key) {
			fmt.Fprintf(&text, "%q %q ", field.Key, field.Text)
		}
	}
	return text.String()
}

// between sets the field's lines and labels, from its text and the text that other random results give it.
func (f randomField) between(text, other string) randomField {
	text = f.decode(text)
	other = f.decode(other)
	others := strings.Split(other, "\n")
	f.lines = strings.Split(text, "\n")
	if len(f.lines) != len(others) {
		f.lines = []string{text}
		f.labels = [][]string{{""}}
		return f
	}
	f.labels = labelLines(f.lines, others)
	return f
}

// labelLines labels each random line by how it starts, and by the nearest lines above it that occur only once.
func labelLines(lines, others []string) [][]string {
	const maxAbove = 3
	starts := make([]string, len(lines))
	counts := map[string]int{}
	for i, line := range lines {
		starts[i] = fixedStart(line, others[i])
		counts[starts[i]]++
	}
	labels := make([][]string, len(lines))
	var above []string
	for i, start := range starts {
		if lines[i] == others[i] {
			if counts[start] == 1 {
				above = append(above, start)
			}
			continue
		}
		if counts[start] == 1 || len(above) == 0 {
			labels[i] = []string{start}
		}
		for _, line := range slices.Backward(above[max(0, len(above)-maxAbove):]) {
			labels[i] = append(labels[i], line+"\n"+start)
		}
		above = above[:0]
	}
	return labels
}

// fixedStart returns the part of a line before what is random in it.
func fixedStart(line, other string) string {
	if line == other {
		return line
	}
	same := 0
	for same < min(len(line), len(other)) && line[same] == other[same] {
		same++
	}
	return line[:1+strings.LastIndexAny(line[:same], ":= ")] // Two results may start alike by chance.
}

func (f randomField) decode(text string) string {
	if !f.encoded {
		return text
	}
	plain, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return text
	}
	return string(plain)
}

// changedLines returns the numbers of the lines that differ in a trial's object, which is nil if the trial has none.
func (f randomField) changedLines(node *v1.Node) (changed []int) {
	for _, step := range f.steps {
		if node == nil || step >= len(node.Items) {
			node = &v1.Node{}
			break
		}
		node = node.Items[step]
	}
	others := []string{f.decode(node.Text)}
	if len(f.lines) > 1 {
		others = strings.Split(others[0], "\n")
	}
	for i, line := range f.lines {
		if len(others) != len(f.lines) || line != others[i] {
			changed = append(changed, i)
		}
	}
	return changed
}

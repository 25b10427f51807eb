package plan

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"unicode"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/render"
)

// Grouping sorts clusters into groups. Objects count as the same if their names
// differ only by each cluster's own name and values.
type Grouping struct {
	groups []v1.ChangeGroup
	index  map[[sha256.Size]byte]int
	// risks has an index for each change of each group.
	risks [][]riskIndex
}

// Add places a cluster. Its prior spec may be nil.
func (g *Grouping) Add(changes []v1.ObjectChange, spec, prior *render.Spec) {
	if g.index == nil {
		g.index = map[[sha256.Size]byte]int{}
	}
	exact := signature(spec.AddonName(), changes, func(text string) string { return text })
	i, known := g.index[exact]
	if !known {
		general := signature(spec.AddonName(), changes, ownWords(spec, prior).blank)
		i, known = g.index[general]
		if !known {
			i = len(g.groups)
			g.risks = append(g.risks, make([]riskIndex, len(changes)))
			destructive := slices.ContainsFunc(changes, func(c v1.ObjectChange) bool { return c.Destructive })
			g.groups = append(g.groups, v1.ChangeGroup{Addon: spec.AddonName(), Changes: changes, Destructive: destructive})
		}
		g.index[exact], g.index[general] = i, i
	}
	group := &g.groups[i]
	for c, change := range changes {
		if len(group.Clusters) > 0 {
			merge(&group.Changes[c], spec.Cluster(), change)
			g.risks[i][c].merge(&group.Changes[c], group.Clusters, spec.Cluster(), change.Risks)
		}
	}
	group.Clusters = append(group.Clusters, spec.Cluster())
}

func signature(addon string, changes []v1.ObjectChange, name func(string) string) [sha256.Size]byte {
	const usualBytes = 16 << 10
	described := make([]byte, 0, usualBytes)
	write := func(text string, flags ...bool) {
		described = append(binary.AppendUvarint(described, uint64(len(text))), text...)
		for _, flag := range flags {
			described = strconv.AppendBool(described, flag)
		}
	}
	write(addon)
	for i := range changes {
		change := &changes[i]
		for _, text := range []string{string(change.Action), change.APIGroup, change.Kind, name(change.Namespace), name(change.Name)} {
			write(text)
		}
		write(change.Note, change.Destructive)
		write(strconv.Itoa(len(change.Fields)))
		for _, field := range change.Fields {
			write(name(field.Label), field.Hidden, field.Adds(), field.Removes())
		}
	}
	return sha256.Sum256(described)
}

// words are a cluster's own: its name, and its values and records. The longest comes first.
type words []string

func ownWords(specs ...*render.Spec) (own words) {
	collect := func(answers form.Answers) {
		for _, answer := range answers {
			if answer.Value.Is(v1.StringNode) && !answer.Secret && answer.Value.Text != "" && answer.Origin != v1.OriginDefault {
				own = append(own, answer.Value.Text)
			}
		}
	}
	for _, spec := range specs {
		if spec == nil {
			continue
		}
		own = append(own, spec.Cluster())
		collect(spec.Answers)
		for _, records := range spec.Pins {
			for name, answers := range records {
				own = append(own, name)
				collect(answers)
			}
		}
	}
	slices.SortFunc(own, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return own
}

// blank replaces the words in a name where they stand whole.
func (w words) blank(name string) string {
	inWord := func(i int) bool {
		return i >= 0 && i < len(name) && (unicode.IsLetter(rune(name[i])) || unicode.IsDigit(rune(name[i])))
	}
	for i := 0; i < len(name); i++ {
		for _, word := range w {
			if strings.HasPrefix(name[i:], word) && !inWord(i-1) && !inWord(i+len(word)) {
				name = name[:i] + "\x00" + name[i+len(word):]
				break
			}
		}
	}
	return name
}

// maxOtherValues bounds the other values that are kept of a field.
const maxOtherValues = 20

// merge notes how another cluster's change differs from the one that is shown.
func merge(c *v1.ObjectChange, cluster string, other v1.ObjectChange) {
	if other.ObjectID != c.ObjectID && (c.Destructive || c.Action == v1.ActionDelete || len(other.Risks) > 0 || c.Elsewhere == nil) {
		if c.Elsewhere == nil {
			c.Elsewhere = map[string]string{}
		}
		c.Elsewhere[cluster] = other.ObjectID.String()
	}
	for f, field := range other.Fields {
		shown := &c.Fields[f]
		same := func(e v1.FieldExample) bool {
			return bytes.Equal(e.Before, field.Before) && bytes.Equal(e.After, field.After)
		}
		if len(shown.Others) < maxOtherValues && !same(v1.FieldExample{Before: shown.Before, After: shown.After}) &&
			!slices.ContainsFunc(shown.Others, same) {
			shown.Varies = true
			shown.Others = append(shown.Others, v1.FieldExample{Cluster: cluster, Before: field.Before, After: field.After})
		}
	}
}

// List returns the groups, the largest first; never nil.
func (g *Grouping) List() []v1.ChangeGroup {
	groups := append([]v1.ChangeGroup{}, g.groups...)
	slices.SortStableFunc(groups, func(a, b v1.ChangeGroup) int { return cmp.Compare(len(b.Clusters), len(a.Clusters)) })
	return groups
}

package importer

import (
	"cmp"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Effect is what follows from something that is not carried over.
type Effect string

// The effects, from the gravest.
const (
	// NotImported leaves objects out of the folder.
	NotImported Effect = "not-imported"
	// TurnedOff writes the add-on, and turns it off in the cluster.
	TurnedOff Effect = "turned-off"
	// Dropped leaves out a setting that changes no object, or that the importer does not know.
	Dropped Effect = "dropped"
	// NotNeeded leaves out a setting that only tells the old tool how to run.
	NotNeeded Effect = "not-needed"
)

// Note is something that is not carried over. It holds no value from the user's files, apart from names.
type Note struct {
	v1.Position
	Effect   Effect   `json:"effect"`
	Subject  string   `json:"subject"`
	Field    string   `json:"field,omitempty"`
	Message  string   `json:"message"`
	Clusters []string `json:"clusters,omitempty"`
}

// List records a note for a cluster, which may be "".
func (f *Fleet) List(cluster string, note Note) {
	note.Message = v1.RedactURLs(note.Message)
	if cluster != "" {
		note.Clusters = []string{cluster}
	}
	f.notes = append(f.notes, note)
}

// Skip lists an object that is not imported.
func (f *Fleet) Skip(cluster string, object *v1.Node, format string, args ...any) {
	f.List(cluster, Note{Position: object.At, Effect: NotImported, Subject: Subject(object),
		Message: fmt.Sprintf(format, args...)})
}

// TurnOff lists why a unit must not be released as it is.
func (f *Fleet) TurnOff(u *Unit, at v1.Position, field, format string, args ...any) {
	u.turnedOff = true
	f.List(u.Cluster, Note{Position: at, Effect: TurnedOff, Subject: u.Subject, Field: field,
		Message: fmt.Sprintf(format, args...)})
}

// Notes returns the notes in reading order. One that holds for several clusters is there once.
func (f *Fleet) Notes() []Note {
	compare := func(a, b Note) int {
		return cmp.Or(
			cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Subject, b.Subject),
			cmp.Compare(a.Field, b.Field), cmp.Compare(a.Message, b.Message), cmp.Compare(a.Effect, b.Effect),
		)
	}
	merged := []Note{}
	for _, note := range slices.SortedFunc(slices.Values(f.notes), compare) {
		note.Subject = f.unhide(note.Subject)
		note.Message = f.unhide(note.Message)
		last := len(merged) - 1
		if last < 0 || compare(merged[last], note) != 0 {
			merged = append(merged, note)
			continue
		}
		clusters := slices.Concat(merged[last].Clusters, note.Clusters)
		slices.Sort(clusters)
		merged[last].Clusters = slices.Compact(clusters)
	}
	return merged
}

// AnnotationIsIdle is the message for an annotation of the old tool's that stays on its object.
const AnnotationIsIdle = `Slipway does not act on it; to keep an object from being pruned, annotate it slipway.dev/prune: "false"`

// AppliesCRDs is the message for a release whose CRDs the old tool skips.
const AppliesCRDs = "Slipway would apply the CRDs in the chart's crds/; turn it on if there are none, or once nothing else owns them"

package revision

import (
	"bytes"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

const heading = "---\n# Rendered by Slipway: "

// IsYAML reports whether text is what YAML returned, and so may be overwritten.
func IsYAML(text []byte) bool { return bytes.HasPrefix(text, []byte(heading)) }

// YAML returns sections as a stream of documents, each under a comment that names its cluster and section.
func YAML(cluster string, sections []v1.ObjectGroup) ([]byte, error) {
	size := 0
	for section, object := range Objects(sections) {
		size += len(heading) + len(cluster) + len(section.Name) + len(object.JSON)*5/4 // Indentation takes a little more than brackets.
	}
	out := slices.Grow([]byte(nil), size)
	for _, section := range sections {
		comment := heading + cluster + ", " + section.Name + "\n"
		for _, object := range section.Objects {
			var err error
			out, err = tree.AppendYAML(append(out, comment...), object.JSON)
			if err != nil {
				return nil, fmt.Errorf("write %s: %w", object.ObjectID, err)
			}
		}
	}
	return out, nil
}

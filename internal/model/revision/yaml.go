package revision

import (
	"bytes"
	"fmt"

	"github.com/slipway-fleet/slipway/internal/model/tree"
)

const heading = "---\n# Rendered by Slipway: "

// IsYAML reports whether text is what YAML returned, and so may be overwritten.
func IsYAML(text []byte) bool { return bytes.HasPrefix(text, []byte(heading)) }

// YAML returns sections as a stream of documents, each under a comment that names its cluster and section.
func YAML(cluster string, sections []Section) ([]byte, error) {
	var out []byte
	for section, object := range Objects(sections) {
		var root tree.Node
		if err := root.UnmarshalJSON(object.JSON); err != nil {
			return nil, err
		}
		text, err := root.YAML()
		if err != nil {
			return nil, fmt.Errorf("write %s: %w", object.ID, err)
		}
		out = fmt.Appendf(out, "%s%s, %s\n%s", heading, cluster, section.Name, text)
	}
	return out, nil
}

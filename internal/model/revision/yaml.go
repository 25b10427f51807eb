package revision

import (
	"bytes"
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

const heading = "---\n# Rendered by Slipway: "

// IsYAML reports whether text is what YAML returned, and so may be overwritten.
func IsYAML(text []byte) bool { return bytes.HasPrefix(text, []byte(heading)) }

// YAML returns sections as a stream of documents, each under a comment that names its cluster and section.
func YAML(cluster string, sections []v1.ObjectGroup) ([]byte, error) {
	var out []byte
	for section, object := range Objects(sections) {
		var root v1.Node
		if err := root.UnmarshalJSON(object.JSON); err != nil {
			return nil, err
		}
		text, err := tree.YAML(&root)
		if err != nil {
			return nil, fmt.Errorf("write %s: %w", object.ObjectID, err)
		}
		out = fmt.Appendf(out, "%s%s, %s\n%s", heading, cluster, section.Name, text)
	}
	return out, nil
}

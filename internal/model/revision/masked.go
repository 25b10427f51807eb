package revision

import (
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Masked returns the object for showing, with a word in place of each value that is Hidden.
func Masked(o v1.Object) *v1.Node {
	hidden := o.Hidden()
	var mask func(node *v1.Node, pointer string)
	mask = func(node *v1.Node, pointer string) {
		if slices.Contains(hidden, pointer) || slices.Contains(hidden, pointer[:strings.LastIndex(pointer, "/")+1]+"*") {
			*node = *tree.Text("(hidden)").Named(node.Key)
		}
		for i, item := range node.Items {
			mask(item, node.Step(pointer, i))
		}
	}
	root := tree.From(o.JSON, v1.Position{})
	mask(root, "")
	return root
}

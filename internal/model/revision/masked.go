package revision

import (
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Masked returns the object for showing, with a word in place of each value that is Hidden.
func (o Object) Masked() *tree.Node {
	hidden := o.Hidden()
	var mask func(node *tree.Node, pointer string)
	mask = func(node *tree.Node, pointer string) {
		if slices.Contains(hidden, pointer) || slices.Contains(hidden, pointer[:strings.LastIndex(pointer, "/")+1]+"*") {
			*node = *tree.Text("(hidden)").Named(node.Key)
		}
		for i, item := range node.Items {
			mask(item, node.Step(pointer, i))
		}
	}
	root := tree.From(o.JSON, problem.Position{})
	mask(root, "")
	return root
}

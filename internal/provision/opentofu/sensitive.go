package opentofu

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// allVariables is the wildcard in a list of split variables.
const allVariables = "*"

func isSplit(split []string, variable string) bool {
	return slices.Contains(split, allVariables) || slices.Contains(split, variable)
}

// assemble returns an expression that rebuilds value so that only its secrets are sensitive, because tofu refuses
// for_each over a collection that is sensitive as a whole. It appends the keys and values to parts, which becomes the
// variable.
func assemble(value *v1.Node, variable string, parts *v1.Node) any {
	refer := func(part *v1.Node) string {
		reference := fmt.Sprintf("var.%s[%d]", variable, len(parts.Items))
		parts.Items = append(parts.Items, part)
		if !part.Secret {
			reference = "nonsensitive(" + reference + ")"
		}
		return "${" + reference + "}"
	}
	switch {
	case value.Secret || len(value.Items) == 0:
		return refer(value)
	case value.Is(v1.ListNode):
		var items []any
		for _, item := range value.Items {
			items = append(items, assemble(item, variable, parts))
		}
		return items
	}
	items := object{}
	for _, item := range value.Items {
		key := refer(tree.Text(item.Key))
		items[key] = assemble(item, variable, parts)
	}
	return items
}

// planWithSplitRetry calls plan, and retries with split variables if it fails on a sensitive value. A state may have
// been made with variables that are sensitive as a whole. As few as possible are split, because tofu treats a change of
// sensitivity as an update, which may trigger replacements.
func (pl planner) planWithSplitRetry(plan func() error) error {
	var whole []string
	for _, value := range pl.call.Values.Without(pl.call.Env...).Children() {
		if !value.Secret && value.HoldsSecret() && !isSplit(pl.split, value.Key) {
			whole = append(whole, value.Key)
		}
	}
	if len(whole) > 1 {
		whole = append(whole, allVariables)
	}
	before := pl.split
	err := plan()
	for _, variable := range whole {
		if err == nil || !strings.Contains(strings.ToLower(err.Error()), "sensitive") {
			break
		}
		pl.split = append(slices.Clone(before), variable)
		files, _ := rootOf(pl.call, pl.split)
		for _, name := range []string{rootFile, variablesFile} {
			if err := pl.folder.write(name, files[name]); err != nil {
				return err
			}
		}
		err = plan()
	}
	return err
}

package opentofu

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// allVariables stands for every name in a list of the variables that are split.
const allVariables = "*"

func isSplit(split []string, variable string) bool {
	return slices.Contains(split, allVariables) || slices.Contains(split, variable)
}

// assemble returns an expression that puts a value together in which only the secrets are sensitive: tofu refuses for_each over a
// collection that is sensitive as a whole. It appends the keys and values that it needs to a list, which becomes the variable.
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

// splittingVariables plans. A state may have been made with variables that are sensitive as a whole, and as few of those are
// split as the plan needs: tofu takes a change of sensitivity for an update, which may trigger replacements.
func (r *run) splittingVariables(plan func() error) error {
	var whole []string
	for _, value := range r.call.Values.Without(r.call.Env...).Children() {
		if !value.Secret && value.HoldsSecret() && !isSplit(r.split, value.Key) {
			whole = append(whole, value.Key)
		}
	}
	if len(whole) > 1 {
		whole = append(whole, allVariables)
	}
	before, err := r.split, plan()
	for _, variable := range whole {
		if err == nil || !strings.Contains(strings.ToLower(err.Error()), "sensitive") {
			break
		}
		r.split = append(slices.Clone(before), variable)
		files, _ := rootOf(r.call, r.split)
		if err := errors.Join(r.folder.write(rootFile, files[rootFile]), r.folder.write(variablesFile, files[variablesFile])); err != nil {
			return err
		}
		err = plan()
	}
	return err
}

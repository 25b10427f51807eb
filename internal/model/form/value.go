package form

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// read checks a written value against the field and returns it in its one
// stored form: a typed scalar, a select's text or a record's name, or a list of those.
func (p *Param) read(written *v1.Node) (*v1.Node, v1.Problems) {
	var problems v1.Problems
	if !p.IsList() {
		value, complaint := p.readItem(written)
		if complaint != "" {
			problems.Add(written.At, p.Key, "%s: %s", p.Key, complaint)
		}
		return value, problems
	}
	if written.Kind != v1.ListNode {
		problems.Add(written.At, p.Key, "%s: must be a list, as in [a, b], not %s", p.Key, written.Kind)
		return nil, problems
	}
	n := len(written.Items)
	if n > *p.MaxItems || n < *p.MinItems && !p.Autoselect {
		problems.Add(written.At, p.Key, "%s: has %s; give %s", p.Key, problem.Count(n, "item"), between(*p.MinItems, *p.MaxItems))
	}
	list := &v1.Node{Kind: v1.ListNode}
	once, seen := p.Catalog != "" || p.Unique, map[string]bool{}
	for i, item := range written.Items {
		value, complaint := p.readItem(item)
		if complaint == "" && once {
			if seen[Canonical(p.FormField, value.Text)] {
				complaint = p.show(value.Text) + " is in the list twice"
			}
			seen[Canonical(p.FormField, value.Text)] = true
		}
		if complaint != "" {
			problems.Add(item.At, p.Key, "%s[%d]: %s", p.Key, i, complaint)
		}
		list.Items = append(list.Items, value)
	}
	return list, problems
}

func between(least, most int) string {
	if least == most {
		return "exactly " + strconv.Itoa(least)
	}
	return fmt.Sprintf("from %d to %d", least, most)
}

// readItem reads one value, or says what is wrong with it.
func (p *Param) readItem(written *v1.Node) (value *v1.Node, complaint string) {
	if p.IsObject() {
		return readObject(written)
	}
	if NamesVault(written) {
		return p.readVault(written)
	}
	if written.Is(v1.MapNode) && !IsMarked(written) || written.Is(v1.ListNode) {
		for _, option := range p.Options() {
			if reflect.DeepEqual(tree.Exact(option.Value), tree.Exact(written)) {
				return tree.Text(option.Text), ""
			}
		}
		if p.Options() != nil {
			return nil, "this is not the value of any choice; give one of " + p.listChoices()
		}
	}
	value, complaint = p.readScalar(written)
	if complaint == "" && p.choices != nil && !p.Unchecked && !slices.Contains(p.choices, value.Text) {
		return nil, p.show(value.Text) + " is not one of " + p.listChoices()
	}
	return value, complaint
}

func (p *Param) listChoices() string {
	quoted := make([]string, len(p.choices))
	for i, choice := range p.choices {
		quoted[i] = problem.Quote(choice)
	}
	return strings.Join(quoted, ", ")
}

func (p *Param) readScalar(written *v1.Node) (value *v1.Node, complaint string) {
	if isReference(written) {
		if !p.IsSecret() && written.At.File == "" && written.Get("keep") != nil {
			return nil, "it is no longer a password, and the stored one is not made visible; give it a value in its file"
		}
		if !p.IsSecret() && written.Get("secretKeyRef") != nil {
			return nil, "secretKeyRef is only for fields with format: password"
		}
		if !p.IsSecret() && IsMarked(written) {
			return nil, "only a single value in values can be marked as secret, as {secret: true, value: TEXT}"
		}
		if !p.IsSecret() {
			return nil, "fromEnv, fromFile and keep are only for fields with format: password; keep is also for a text that is stored as secret"
		}
		complaint := Unresolved(written)
		if complaint != "" {
			return nil, complaint
		}
		written = written.Get("value")
		if !written.Scalar() {
			return nil, "give the password itself, {fromEnv: NAME}, {fromFile: PATH} or {keep: true}"
		}
	}
	switch {
	case !written.Scalar() && p.Catalog != "":
		return nil, fmt.Sprintf("must be the name of a record in catalog %s, not %s", p.Catalog, written.Kind)
	case !written.Scalar():
		return nil, fmt.Sprintf("must be a single value, not %s", written.Kind)
	case scalarType(p.FormField) == "number":
		return p.readNumber(written.Text)
	case scalarType(p.FormField) == "boolean":
		truth, ok := tree.ParseBool(written.Text)
		if !ok {
			return nil, p.show(written.Text) + " is not true or false"
		}
		return &v1.Node{Kind: v1.BoolNode, Text: strconv.FormatBool(truth)}, ""
	}
	return tree.Text(written.Text), p.checkString(written.Text)
}

func (p *Param) readNumber(text string) (value *v1.Node, complaint string) {
	number, ok := tree.ParseNumber(text)
	digits := strings.TrimLeft(text, "+-")
	switch {
	case !ok:
		return nil, p.show(text) + " is not a decimal number that fits in 64 bits"
	case len(digits) > 1 && digits[0] == '0' && digits[1] >= '0' && digits[1] <= '9':
		return nil, p.show(text) + " could be decimal or octal; leave out the leading zero"
	case p.min != nil && tree.CompareNumbers(number, p.min) < 0:
		return nil, p.showNumber(text) + " is less than the minimum, " + p.Min.Text
	case p.max != nil && tree.CompareNumbers(number, p.max) > 0:
		return nil, p.showNumber(text) + " is more than the maximum, " + p.Max.Text
	}
	return &v1.Node{Kind: v1.NumberNode, Text: tree.FormatNumber(number)}, ""
}

func (p *Param) checkString(text string) (complaint string) {
	length := utf8.RuneCountInString(text)
	switch {
	case p.Unchecked:
	case p.MinLength != nil && length < *p.MinLength:
		return p.show(text) + " is too short; give at least " + problem.Count(*p.MinLength, "character")
	case p.MaxLength != nil && length > *p.MaxLength:
		return p.show(text) + " is too long; give at most " + problem.Count(*p.MaxLength, "character")
	case p.pattern != nil:
		matches, err := p.pattern.Match(text)
		if err != nil {
			return "pattern: " + err.Error()
		}
		if !matches {
			return p.show(text) + " does not match " + p.Pattern
		}
	}
	format, ok := formats[p.Format]
	if ok {
		_, valid := format.canonical(text)
		if !valid {
			return p.show(text) + " is not " + format.wants
		}
	}
	return ""
}

// show names a value of the field in a message, unless it is a secret.
func (p *Param) show(text string) string {
	return Answer{Secret: p.IsSecret(), Marked: p.readsMarked && !p.IsSecret()}.Show(text)
}

// showNumber is show without quotes.
func (p *Param) showNumber(text string) string {
	if p.readsMarked {
		return p.show(text)
	}
	return text
}

// isReference reports whether a value stands for a password kept elsewhere.
// The client adds "value" to a fromEnv or fromFile that it has looked up, and the operator to a secretKeyRef.
func isReference(written *v1.Node) bool {
	return written.Get("fromEnv") != nil || written.Get("fromFile") != nil || written.Get("secretKeyRef") != nil || written.Get("keep") != nil ||
		IsMarked(written) || NamesVault(written)
}

// Unresolved says what is wrong with a reference that nobody has looked up, and returns "" for any other value.
func Unresolved(written *v1.Node) (complaint string) {
	switch {
	case NamesVault(written):
		return CheckVault(written)
	case written.Get("value").Scalar() || written.Get("keep") != nil:
	case written.Get("fromEnv") != nil || written.Get("fromFile") != nil:
		return "only the slipway command reads fromEnv and fromFile; give the password itself, as {secret: true, value: TEXT}"
	case written.Get("secretKeyRef") != nil:
		return "only the operator reads secretKeyRef; give the password itself, as {secret: true, value: TEXT}"
	case IsMarked(written):
		return "it is marked as secret, but has no value; write {secret: true, value: TEXT}"
	}
	return ""
}

// IsEmpty reports whether a value counts as not given.
func IsEmpty(written *v1.Node) bool {
	return written.Absent() ||
		written.Kind == v1.StringNode && written.Text == "" ||
		written.Kind == v1.ListNode && len(written.Items) == 0
}

// itemsOf returns a list's items, or a lone value as a list of one.
func itemsOf(value *v1.Node) []*v1.Node {
	switch {
	case value.Absent():
		return nil
	case value.Kind == v1.ListNode:
		return value.Items
	}
	return []*v1.Node{value}
}

// spell returns the text of a scalar in a template's data.
func spell(value any) (string, bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case bool:
		return strconv.FormatBool(value), true
	case int64, float64:
		return tree.FormatNumber(value), true
	}
	return "", false
}

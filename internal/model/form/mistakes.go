package form

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/pattern"
)

const widestSpan = 4

var keySyntax = regexp.MustCompile(`^[\pL_][\pL\pN_-]*$`)

// CheckKey tells why a key cannot name a value, or returns "".
func CheckKey(key string) string {
	if !keySyntax.MatchString(key) {
		return "a key starts with a letter and holds only letters, digits, _ and -"
	}
	return ""
}

// mistakes collects what is wrong with one field of a schema.
type mistakes struct {
	schema *Schema
	*Param
	list *v1.Problems
}

func (m *mistakes) add(property, format string, args ...any) {
	m.Broken = true
	m.list.Add(m.At(property), m.Key, "%s %s: %s", m.schema.noun, m.Key, fmt.Sprintf(format, args...))
}

func (m *mistakes) refuse(wrong bool, property, message string) {
	if wrong {
		m.add(property, "%s", message)
	}
}

// scalarType returns the type of the field's values, or "" if they are choices of a select or a catalog.
func scalarType(f *v1.FormField) string {
	switch {
	case f.Catalog != "" || f.Options() != nil:
		return ""
	case f.Type == "":
		return "string"
	}
	return f.Type
}

func checkProperties(m *mistakes) {
	why := CheckKey(m.Key)
	m.refuse(why != "", "key", why)

	sources := 0
	for _, has := range []bool{m.Enum != nil, m.Select != nil, m.Selector != nil, m.Catalog != ""} {
		if has {
			sources++
		}
	}
	m.refuse(sources > 1, "key", "give only one of enum, select and catalog")
	m.refuse(sources == 0 && m.Type == "", "type", "needs a type (string, number, boolean or object), an enum, a select or a catalog")
	m.refuse(m.Span != nil && (*m.Span < 1 || *m.Span > widestSpan), "span", "span must be 1, 2, 3 or 4")
	m.refuse(m.MinItems != nil && m.MaxItems == nil, "minItems", "minItems needs maxItems beside it")
	m.refuse(m.MaxItems != nil && m.MinItems == nil, "maxItems", "maxItems needs minItems beside it")
	m.refuse(m.Autoselect && !m.Default.Absent(), "default", "give default or autoselect, not both")
	m.refuse(m.IsSecret() && m.Enum != nil, "enum", "a password cannot have an enum, which would show it")

	text := scalarType(m.Param.FormField) == "string"
	number := scalarType(m.Param.FormField) == "number"
	records := m.Catalog != ""
	for _, rule := range []struct {
		property      string
		given, allows bool
		needs         string
	}{
		{"minLength", m.MinLength != nil, text, "type: string"},
		{"maxLength", m.MaxLength != nil, text, "type: string"},
		{"pattern", m.Pattern != "", text, "type: string"},
		{"format", m.Format != "", text, "type: string"},
		{"min", !m.Min.Absent(), number, "type: number"},
		{"max", !m.Max.Absent(), number, "type: number"},
		{"autoselect", m.Autoselect, records, "a catalog"},
		{"where", m.Where != nil, records, "a catalog"},
	} {
		m.refuse(rule.given && !rule.allows, rule.property, rule.property+" applies only to a field with "+rule.needs)
	}

	m.checkCounts("minItems", m.MinItems, "maxItems", m.MaxItems)
	m.checkCounts("minLength", m.MinLength, "maxLength", m.MaxLength)
	m.min, m.max = m.bound("min", m.Min), m.bound("max", m.Max)
	m.refuse(m.min != nil && m.max != nil && tree.CompareNumbers(m.min, m.max) > 0, "min", "min is greater than max")
	if m.Pattern != "" {
		var err error
		if m.pattern, err = pattern.Compile(m.Pattern); err != nil {
			m.add("pattern", "pattern: %v", err)
		}
	}
}

func (m *mistakes) checkCounts(low string, least *int, high string, most *int) {
	m.refuse(least != nil && *least < 0, low, low+" cannot be negative")
	m.refuse(most != nil && *most < 1, high, high+" must be at least 1")
	m.refuse(least != nil && most != nil && *least > *most, low, low+" is greater than "+high)
}

func (m *mistakes) bound(property string, written *v1.Node) any {
	if written.Absent() {
		return nil
	}
	number, ok := tree.ParseNumber(written.Text)
	m.refuse(!ok, property, property+" must be a number")
	return number
}

// readChoices reads the members of an enum or a select, then the default,
// which has to be one of them.
func readChoices(m *mistakes) {
	if m.IsObject() && m.Broken {
		return
	}
	var choices []string
	choose := func(property, text string) {
		m.refuse(slices.Contains(choices, text), property, problem.Quote(text)+" is offered twice")
		choices = append(choices, text)
	}
	for _, member := range m.Enum {
		value, complaint := m.readScalar(member)
		if complaint != "" {
			m.add("enum", "enum: %s", complaint)
		} else {
			choose("enum", value.Text)
		}
	}
	for _, option := range m.Options() {
		choose("select", option.Text)
		m.refuse(option.Value.Absent(), "select", "every choice of a select needs a value")
	}
	m.refuse(!m.Broken && choices == nil && (m.Enum != nil || m.Options() != nil), "enum", "offers nothing to choose from")
	m.choices = choices

	switch {
	case m.Default.Absent() || m.Broken:
	case IsEmpty(m.Default) && scalarType(m.Param.FormField) == "string" && !m.IsList():
		m.fallback = tree.Text("")
	case IsEmpty(m.Default):
	default:
		var complaints v1.Problems
		m.fallback, complaints = m.read(m.Default)
		for _, complaint := range complaints {
			m.add("default", "default of %s", complaint.Message)
		}
	}
}

func readConditions(m *mistakes) {
	m.conditions, m.unset = map[string][]string{}, map[string][]string{}
	for _, key := range slices.Sorted(maps.Keys(m.When)) {
		other := m.schema.byKey[key]
		switch {
		case other == nil:
			m.add("when", "when: no %s %q%s", m.schema.noun, key, problem.Suggest(key, m.schema.Keys()))
		case other.IsSecret() || other.Autoselect:
			m.add("when", "when cannot depend on %s, which is a password or autoselected", key)
		case other.IsObject():
			m.add("when", "when cannot depend on %s, which is an object", key)
		case IsEmpty(m.When[key]):
			m.add("when", "when: %s needs a value, as in when: {tls: true}", key)
		case !other.Broken:
			other.isPublic = true
			if scalarType(other.FormField) == "boolean" && other.When == nil { // A box that is not ticked.
				m.unset[key] = []string{"false"}
			}
			for _, wanted := range itemsOf(m.When[key]) {
				value, complaint := other.readItem(wanted)
				if complaint != "" {
					m.add("when", "when: %s: %s", key, complaint)
				} else {
					m.conditions[key] = append(m.conditions[key], value.Text)
				}
			}
		}
	}
}

func readFilter(m *mistakes) {
	m.Filter = map[string]Text{}
	for _, field := range slices.Sorted(maps.Keys(m.Where)) {
		text, err := m.schema.ParseText(m.Where[field])
		if err != nil {
			m.add("where", "where: %s: %v", field, err)
		}
		m.Filter[field] = text
	}
}

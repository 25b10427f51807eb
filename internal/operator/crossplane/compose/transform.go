package compose

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/validate"
)

// transform changes a patch's value. Its settings are in the field that is named after its type.
type transform struct {
	v1.Source `json:"-"`

	Type    string              `json:"type" required:"true" enum:"map,match,math,string,convert"`
	Map     map[string]*v1.Node `json:"map"`
	Match   matchTransform      `json:"match"`
	Math    mathTransform       `json:"math"`
	String  stringTransform     `json:"string"`
	Convert convertTransform    `json:"convert"`
}

func (t *transform) compile() v1.Problems {
	if problems := need(t.Source, "a transform of type "+t.Type, t.Type); problems != nil {
		return problems
	}
	switch t.Type {
	case "match":
		return t.Match.compile()
	case "math":
		field := map[string]string{"Multiply": "multiply", "ClampMin": "clampMin", "ClampMax": "clampMax"}[t.Math.Type]
		return need(t.Source, t.Math.Type, "math."+field)
	case "string":
		return t.String.compile()
	}
	return nil
}

// apply quotes the value in an error only if it may be shown.
func (t *transform) apply(value any, shown bool) (any, error) {
	switch t.Type {
	case "map":
		key, isText := value.(string)
		if !isText {
			return nil, wrongType(value, "text")
		}
		if result, found := t.Map[key]; found {
			return tree.Value(result), nil
		}
		if !shown {
			return nil, errors.New("the map has no key for the value")
		}
		return nil, fmt.Errorf("the map has no key %s%s", problem.Quote(key), suggest(key, t.Map))
	case "match":
		return t.Match.apply(value)
	case "math":
		return t.Math.apply(value)
	case "string":
		return t.String.apply(value)
	}
	return t.Convert.apply(value)
}

func wrongType(value any, wanted string) error {
	return fmt.Errorf("it takes %s, not %s", wanted, tree.From(value, v1.Position{}).Kind)
}

func compileRegexp(at v1.Position, pattern string) (*regexp.Regexp, v1.Problems) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, v1.Problems{v1.NewProblem(at, "regexp", "%v", err)}
	}
	return compiled, nil
}

type matchTransform struct {
	v1.Source `json:"-"`

	Patterns []struct {
		v1.Source `json:"-"`
		Type      string   `json:"type" required:"true" enum:"literal,regexp"`
		Literal   string   `json:"literal"`
		Regexp    string   `json:"regexp"`
		Result    *v1.Node `json:"result"`
		compiled  *regexp.Regexp
	} `json:"patterns" required:"true"`
	FallbackValue *v1.Node `json:"fallbackValue"`
	FallbackTo    string   `json:"fallbackTo" enum:"Value,Input"`
}

func (m *matchTransform) compile() (problems v1.Problems) {
	if m.FallbackTo == "Input" && !m.FallbackValue.Absent() {
		problems.Add(m.At("fallbackValue"), "fallbackValue", "give fallbackValue or fallbackTo: Input, not both")
	}
	for i, p := range m.Patterns {
		problems.Merge(need(p.Source, "a pattern of type "+p.Type, p.Type))
		if p.Type == "regexp" {
			var mistakes v1.Problems
			m.Patterns[i].compiled, mistakes = compileRegexp(p.At("regexp"), p.Regexp)
			problems.Merge(mistakes)
		}
	}
	return problems
}

func (m *matchTransform) apply(value any) (any, error) {
	text, isText := value.(string)
	if !isText {
		return nil, wrongType(value, "text")
	}
	for _, p := range m.Patterns {
		if p.compiled == nil && text == p.Literal || p.compiled != nil && p.compiled.MatchString(text) {
			return tree.Value(p.Result), nil
		}
	}
	if m.FallbackTo == "Input" {
		return value, nil
	}
	return tree.Value(m.FallbackValue), nil
}

type mathTransform struct {
	Type     string `json:"type" required:"true" enum:"Multiply,ClampMin,ClampMax"`
	Multiply int    `json:"multiply"`
	ClampMin int    `json:"clampMin"`
	ClampMax int    `json:"clampMax"`
}

var errTooLarge = errors.New("the result is not a number that fits in 64 bits")

func (m mathTransform) apply(value any) (any, error) {
	whole, isWhole := value.(int64)
	fraction, isFraction := value.(float64)
	switch {
	case !isWhole && !isFraction:
		return nil, wrongType(value, "a number")
	case m.Type == "ClampMin" && tree.CompareNumbers(value, int64(m.ClampMin)) < 0:
		return int64(m.ClampMin), nil
	case m.Type == "ClampMax" && tree.CompareNumbers(value, int64(m.ClampMax)) > 0:
		return int64(m.ClampMax), nil
	case m.Type != "Multiply":
		return value, nil
	case isWhole:
		return number(new(big.Int).Mul(big.NewInt(whole), big.NewInt(int64(m.Multiply))).String())
	}
	return number(tree.FormatNumber(fraction * float64(m.Multiply)))
}

// number reads text as an int64 if it is whole, and otherwise as a float64.
func number(text string) (any, error) {
	if value, ok := tree.ParseNumber(text); ok {
		return value, nil
	}
	return nil, errTooLarge
}

type convertTransform struct {
	ToType string `json:"toType" required:"true" enum:"string,int,int64,bool,float64,object,array"`
	Format string `json:"format" enum:"none,quantity,json"`
}

// apply never quotes the value, which may have come from a Secret.
func (c convertTransform) apply(value any) (any, error) {
	node := tree.From(value, v1.Position{})
	format := cmp.Or(c.Format, "none")
	kinds := map[string]v1.NodeKind{
		"string": v1.StringNode, "bool": v1.BoolNode, "object": v1.MapNode, "array": v1.ListNode,
	}
	wanted := cmp.Or(kinds[c.ToType], v1.NumberNode)
	var result any
	switch {
	case node.Kind == wanted && wanted != v1.NumberNode:
		return value, nil
	case format == "json" && node.Kind == v1.StringNode && wanted >= v1.ListNode:
		var read v1.Node
		if read.UnmarshalJSON([]byte(node.Text)) == nil && read.Kind == wanted {
			result = tree.Value(&read)
		}
	case format == "quantity" && node.Scalar() && c.ToType == "float64":
		if validate.Against(node, reflect.TypeFor[resource.Quantity]()) == nil {
			if quantity, err := resource.ParseQuantity(node.Text); err == nil {
				return number(quantity.AsDec().String())
			}
		}
	case format == "none" && node.Scalar() && wanted < v1.ListNode:
		result = c.scalar(value)
	}
	if result == nil {
		return nil, fmt.Errorf("the value, which is %s, cannot be converted to %s with the format %s",
			node.Kind, c.ToType, format)
	}
	return result, nil
}

// scalar returns nil if the value does not fit. Of the numbers, only 1 is true.
func (c convertTransform) scalar(value any) any {
	text := textOf(value)
	truth, isBool := value.(bool)
	_, isText := value.(string)
	switch {
	case c.ToType == "string":
		return text
	case c.ToType == "bool" && !isText:
		return text == "1"
	case c.ToType == "bool":
		if truth, err := strconv.ParseBool(text); err == nil {
			return truth
		}
		return nil
	case isBool && truth:
		return int64(1)
	case isBool:
		return int64(0)
	}
	parsed, _ := tree.ParseNumber(text)
	fraction, isFraction := parsed.(float64)
	if isFraction && c.ToType != "float64" {
		if isText {
			return nil
		}
		return int64(fraction)
	}
	return parsed
}

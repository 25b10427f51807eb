package engine

import (
	"encoding/base32"
	"encoding/base64"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/semver/v3"
	"github.com/Masterminds/sprig/v3"

	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// The sprig functions that are called as they are, by how they treat marks.
const (
	// computing functions get plain values, none of them unset, and their
	// result gets the marks of all their arguments.
	computing = `abbrev abbrevboth trunc trim upper lower title untitle substr repeat trimall trimAll trimSuffix
		trimPrefix nospace initials swapcase snakecase camelcase kebabcase wrap wrapWith contains hasPrefix hasSuffix
		replace plural sha1sum sha256sum sha512sum adler32sum toDecimal seq until untilStep split
		splitList splitn
		base dir clean ext isAbs b64enc b64dec b32enc b32dec derivePassword decryptAES semver semverCompare duration
		regexMatch regexFind regexFindAll regexReplaceAll regexReplaceAllLiteral regexSplit regexQuoteMeta
		urlParse urlJoin html js urlquery`
	// decimal functions are computing ones whose arguments must be numbers.
	decimal = `addf add1f subf divf mulf round`
	// inspecting functions are computing ones that also take unset values.
	inspecting = `has uniq without deepEqual typeOf typeIs typeIsLike kindOf kindIs`
	// selecting functions pick from lists and maps, whose items keep their own marks.
	selecting = `get hasKey dig first last slice unset`
	// copying functions are selecting ones that make a new list or map.
	copying = `list tuple append push prepend rest initial reverse concat chunk pluck pick omit`
)

// inserts holds the index of the argument that a function inserts into another text.
var inserts = map[string]int{"replace": 1, "regexReplaceAll": 2, "regexReplaceAllLiteral": 2, "wrapWith": 1}

var sprigNames = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	for name := range sprig.GenericFuncMap() {
		names[name] = true
	}
	return names
})

func sprigFunctions() map[string]function {
	library := sprig.GenericFuncMap()
	library["html"] = template.HTMLEscapeString
	library["js"] = template.JSEscapeString
	library["urlquery"] = url.QueryEscape
	library["semver"] = semverFields
	// sprig's decoders return their error as the decoded text.
	library["b64dec"] = func(text string) (string, error) {
		decoded, err := base64.StdEncoding.DecodeString(text)
		return string(decoded), err
	}
	library["b32dec"] = func(text string) (string, error) {
		decoded, err := base32.StdEncoding.DecodeString(text)
		return string(decoded), err
	}
	all := map[string]function{}
	for _, class := range []string{computing, decimal, inspecting, selecting, copying} {
		for name := range strings.FieldsSeq(class) {
			implementation := library[name]
			if strict, ok := library["must"+strings.ToUpper(name[:1])+name[1:]]; ok {
				implementation = strict
			}
			all[name] = wrapSprig(name, class, implementation)
		}
	}
	return all
}

// semverFields gives a version as a map, since a body cannot call Go methods.
func semverFields(text string) (map[string]any, error) {
	v, err := semver.NewVersion(text)
	if err != nil {
		return nil, err
	}
	return map[string]any{
		"Major": int64(v.Major()), "Minor": int64(v.Minor()), "Patch": int64(v.Patch()),
		"Prerelease": v.Prerelease(), "Metadata": v.Metadata(), "Original": v.Original(),
	}, nil
}

type sprigFunction struct {
	name, class    string
	implementation any
	// parameters has the type of each argument. The last stands for all further ones.
	parameters []reflect.Type
	// inserted is the index of the argument that it inserts into another text, or -1.
	inserted int
}

func wrapSprig(name, class string, implementation any) function {
	signature := reflect.TypeOf(implementation)
	f := &sprigFunction{name, class, implementation, slices.Collect(signature.Ins()), -1}
	if index, ok := inserts[name]; ok {
		f.inserted = index
	}
	count := len(f.parameters)
	if !signature.IsVariadic() {
		return function{count, count, f.call}
	}
	f.parameters[count-1] = f.parameters[count-1].Elem()
	return function{count - 1, unlimited, f.call}
}

func (f *sprigFunction) parameter(i int) reflect.Type {
	return f.parameters[min(i, len(f.parameters)-1)]
}

func (f *sprigFunction) call(e *evaluator, args []any) any {
	var marks mark
	work := e.work
	for i := range args {
		var m mark
		args[i], m = f.argument(e, args[i], f.parameter(i).Kind())
		if i == f.inserted && m&fromString != 0 {
			m |= blended
		}
		marks |= m
	}
	if f.name == "dig" || f.name == "slice" { // They take keys and indexes as values of any type.
		f.plainSelectors(e, args)
	}
	e.estimate(f.name, args, e.work-work)
	result, err := f.try(args)
	switch {
	case err != nil && slices.Contains(args, nil):
		e.failUnset()
	case err != nil && marks&fromSecret != 0:
		e.fail("%s fails; the reason is not shown, because it may hold a secret", e.subject())
	case err != nil:
		e.fail("%s fails: %s", e.subject(), problem.Quote(err.Error()))
	case f.class == computing || f.class == decimal || f.class == inspecting:
		if len(args) > 1 {
			marks = marks.asPart()
		}
		return e.fromGo(result, marks)
	}
	if chunks, ok := result.Interface().([][]any); ok {
		list := make([]any, len(chunks))
		for i, chunk := range chunks {
			list[i] = chunk
		}
		return list
	}
	return result.Interface()
}

// argument converts a value to the kind that the function takes, and returns the marks that its result must get.
func (f *sprigFunction) argument(e *evaluator, value any, wanted reflect.Kind) (any, mark) {
	switch value.(type) {
	case markup, phrase: // Slices to reflection, but text to the author.
		if f.name != "list" && f.name != "tuple" {
			text, m := e.text(value)
			value = m.text(text)
		}
	}
	switch wanted {
	case reflect.String:
		text, m := e.text(value)
		e.spend(len(text) / bytesPerOperation)
		return text, m
	case reflect.Int, reflect.Uint32:
		_, m := e.unmark(value)
		return e.integer(value), m
	case reflect.Float64:
		return e.number(value)
	case reflect.Map:
		if value == nil && f.name != "unset" {
			return nil, 0 // An optional record that is not set has no keys.
		}
		e.object(value)
	default:
	}
	switch f.class {
	case decimal:
		return e.number(value)
	case computing, inspecting:
		return e.plain(value, f.class == inspecting)
	case copying:
		list, _ := value.([]any)
		object, _ := value.(map[string]any)
		if f.name == "list" || f.name == "tuple" || f.name == "pluck" {
			list, object = nil, nil
		}
		e.allocate((1+len(list))*bytesPerItem + len(object)*bytesPerEntry)
	}
	return value, 0
}

func (f *sprigFunction) plainSelectors(e *evaluator, args []any) {
	first, end := 1, len(args)
	if f.name == "dig" {
		first, end = 0, len(args)-2
	}
	for i := first; i < end; i++ {
		args[i], _ = e.plain(args[i], false)
	}
}

// try turns the panics by which sprig reports bad arguments into errors.
func (f *sprigFunction) try(args []any) (result reflect.Value, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	switch direct := f.implementation.(type) { // The most common signatures need no reflection.
	case func(string) string:
		return reflect.ValueOf(direct(args[0].(string))), nil
	case func(any, any) (bool, error):
		answer, err := direct(args[0], args[1])
		return reflect.ValueOf(answer), err
	}
	in := make([]reflect.Value, len(args))
	for i, arg := range args {
		if arg == nil {
			in[i] = reflect.Zero(f.parameter(i))
		} else {
			in[i] = reflect.ValueOf(arg).Convert(f.parameter(i))
		}
	}
	out := reflect.ValueOf(f.implementation).Call(in)
	if len(out) > 1 && !out[1].IsNil() {
		err, _ = out[1].Interface().(error)
	}
	return out[0], err
}

package chart

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// limiter provides the functions that charge a run's meter for a call's arguments, before the call does its work.
type limiter struct{ *run }

// Limits on what one function is given.
const (
	// maxValues bounds what is parsed or encoded at once, which takes up to a kilobyte for each.
	maxValues = 250_000
	// maxTOMLBrackets bounds the recursion of a parser that has no bound of its own.
	maxTOMLBrackets = 10_000
	// The time to compile and match a glob grows exponentially with its wildcards.
	maxGlobBytes     = 256
	maxGlobWildcards = 8

	operationsPerValue = 20
	// escapeFactor is how much longer text can get when it is quoted.
	escapeFactor = 6
)

// guardOf returns the guard that a function's arguments pass through, or "" if their size alone shows its cost.
func guardOf(function string, first parse.Node) string {
	switch function {
	case "fromYaml", "fromYamlArray":
		return "_yaml"
	case "fromJson", "fromJsonArray", "mustFromJson":
		return "_json"
	case "fromToml":
		return "_toml"
	case "toYaml", "mustToYaml", "toYamlPretty", "deepCopy", "mustDeepCopy", "toStrings", "sortAlpha",
		"toJson", "mustToJson", "toPrettyJson", "mustToPrettyJson", "toRawJson", "mustToRawJson":
		return "_encoded"
	case "toToml", "mustToToml":
		return "_tables"
	case "compact", "omit":
		return "_items"
	case "get", "set", "unset", "hasKey", "dig", "index", "pick", "pluck", "len":
		return "_key"
	}
	var fields []string
	switch method := first.(type) {
	case *parse.FieldNode:
		fields = method.Ident
	case *parse.VariableNode:
		fields = method.Ident
	case *parse.ChainNode:
		fields = method.Field
	default:
		return ""
	}
	switch fields[len(fields)-1] {
	case "Glob":
		return "_glob"
	case "Has":
		return "_api"
	}
	return "_key"
}

// guards returns the functions that guardOf names. Each returns its argument unchanged.
func (l limiter) guards() template.FuncMap {
	all := template.FuncMap{"_hold": l.hold, "_release": l.release}
	for name, guard := range map[string]func(reflect.Value) error{
		"_yaml": l.guardYAML, "_json": l.guardJSON, "_toml": l.guardTOML,
		"_encoded": l.guardEncoded, "_tables": l.guardTables,
		"_items": l.guardItems, "_key": l.guardKey, "_glob": l.guardGlob, "_ranged": l.guardRange,
	} {
		all[name] = func(value reflect.Value) (reflect.Value, error) {
			l.effects.readText(textOf(concrete(value)))
			return value, l.check(guard(concrete(value)))
		}
	}
	return all
}

func concrete(value reflect.Value) reflect.Value {
	if value.Kind() == reflect.Interface {
		return value.Elem()
	}
	return value
}

func textOf(value reflect.Value) string {
	if value.Kind() != reflect.String {
		return ""
	}
	return value.String()
}

// chargeValues counts values that are parsed or encoded, with their text.
func (l limiter) chargeValues(values, bytes int) error {
	if values > maxValues {
		return fmt.Errorf("a function's argument exceeds the limit of %d keys and values", maxValues)
	}
	if err := l.meter.Afford(float64(bytes) * escapeFactor); err != nil {
		return err
	}
	return l.meter.Spend(values*operationsPerValue + bytes/8)
}

// chargeParsed is chargeValues that also counts the result, of which a probe sees only the top level.
func (l limiter) chargeParsed(values, bytes int) error {
	if err := l.chargeValues(values, bytes); err != nil {
		return err
	}
	return l.meter.Allocate(values, bytes)
}

func (l limiter) guardYAML(value reflect.Value) error {
	text := textOf(value)
	if err := l.chargeParsed(tree.EstimateNodes(text), len(text)); err != nil {
		return err
	}
	return l.chargeParsed(tree.AliasedNodes(text), 0)
}

func (l limiter) guardJSON(value reflect.Value) error {
	return l.chargeParsed(tree.EstimateNodes(textOf(value)), len(textOf(value)))
}

func (l limiter) guardTOML(value reflect.Value) error {
	text := textOf(value)
	tables := strings.Count(text, "{")
	arrays := strings.Count(text, "[")
	if tables+arrays > maxTOMLBrackets {
		return fmt.Errorf("the text of fromToml exceeds the limit of %d brackets", maxTOMLBrackets)
	}
	longest := 0
	for line := range strings.Lines(text) {
		longest = max(longest, len(line))
	}
	// The parser copies the whole path of each key: its table's header, and a line for each inline table.
	keys := strings.Count(text, "=") + strings.Count(text, ".") + arrays
	paths := float64(keys) * float64(min(len(text), (2+tables)*longest))
	if err := l.meter.Afford(8 * paths); err != nil {
		return err
	}
	if err := l.meter.Spend(int(paths) / 8); err != nil {
		return err
	}
	return l.chargeParsed(keys+strings.Count(text, ","), len(text))
}

func (l limiter) guardEncoded(value reflect.Value) error {
	bytes, err := l.meter.Read(value)
	if err != nil {
		return err
	}
	values, _ := countValues(value, 0)
	if err := l.chargeValues(values, bytes); err != nil {
		return err
	}
	return l.meter.Allocate(values/4, 0)
}

// guardTables is for TOML, which prints the whole path of each table.
func (l limiter) guardTables(value reflect.Value) error {
	if err := l.guardEncoded(value); err != nil {
		return err
	}
	_, paths := countValues(value, 0)
	if err := l.meter.Afford(float64(paths) * escapeFactor); err != nil {
		return err
	}
	return l.meter.Spend(min(paths/8, engine.MaxWork))
}

// countValues returns how many values are nested in one, and the total length of their paths. Meter.Read must have
// accepted it.
func countValues(value reflect.Value, path int) (values, paths int) {
	add := func(item reflect.Value, path int) {
		more, longer := countValues(item, path)
		values += more
		paths += longer
	}
	value = concrete(value)
	switch {
	case value.Kind() == reflect.Map:
		for entries := value.MapRange(); entries.Next(); {
			add(entries.Value(), path+1+len(textOf(entries.Key())))
		}
	case value.Kind() == reflect.Slice && value.Type().Elem().Kind() != reflect.Uint8:
		for i := range value.Len() {
			add(value.Index(i), path)
		}
	}
	return values + 1, paths + path
}

func (l limiter) guardItems(value reflect.Value) error {
	if value.Kind() == reflect.Slice || value.Kind() == reflect.Map {
		return l.meter.Spend(value.Len())
	}
	return l.guardKey(value)
}

// guardKey counts the hashing of a long key.
func (l limiter) guardKey(value reflect.Value) error {
	const bytesPerOperation = 256
	length := len(textOf(value))
	if length >= bytesPerOperation {
		return l.meter.Spend(length / bytesPerOperation)
	}
	return nil
}

// guardRange counts the sorting of a map's keys, which a loop does even if it breaks at once.
func (l limiter) guardRange(value reflect.Value) error {
	if value.Kind() == reflect.Map {
		return l.meter.Spend(8 * value.Len())
	}
	return nil
}

func (l limiter) guardGlob(value reflect.Value) error {
	glob := textOf(value)
	wildcards := strings.Count(glob, "*") - strings.Count(glob, "**") + strings.Count(glob, "{")
	if len(glob) > maxGlobBytes || wildcards > maxGlobWildcards {
		return fmt.Errorf("a glob exceeds the limit of %d bytes or %d wildcards", maxGlobBytes, maxGlobWildcards)
	}
	return l.meter.Spend(len(glob)*len(glob)/8 + l.chart.files<<wildcards/4)
}

// hold keeps an argument that has been read while later arguments are evaluated, since those can make it contain
// itself.
func (l limiter) hold(value reflect.Value) reflect.Value {
	l.held = append(l.held, value)
	return value
}

// release reads the held arguments of a call again, once the last argument that could change them has run.
func (l limiter) release(count int, last reflect.Value) (reflect.Value, error) {
	first := len(l.held) - count
	held := l.held[first:]
	l.held = l.held[:first]
	for _, value := range held {
		if concrete(value).Kind() == reflect.String {
			continue
		}
		if _, err := l.read(value); err != nil {
			return last, err
		}
	}
	return last, nil
}

// printers returns the functions that join any number of arguments. Their sum may exceed a limit even if each fits.
func (l limiter) printers() template.FuncMap {
	all := template.FuncMap{
		"print": fmt.Sprint, "println": fmt.Sprintln,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
		"cat": library()["cat"], "quote": library()["quote"], "squote": library()["squote"],
	}
	for name, function := range all {
		all[name] = func(args ...any) (string, error) {
			if err := l.affordCopy(reflect.ValueOf(args), escapeFactor); err != nil {
				return "", err
			}
			return function.(func(...any) string)(args...), nil
		}
	}
	return all
}

// withEstimate wraps a function so that it first charges the meter. text/template turns a panic into an error.
func (l limiter) withEstimate(name string, function reflect.Value) any {
	return reflect.MakeFunc(function.Type(), func(in []reflect.Value) []reflect.Value {
		if strings.HasPrefix(name, "split") {
			text := &in[len(in)-1]
			*text = reflect.ValueOf(l.restoreSeparator(text.String(), in[0].String()))
		}
		call := function.Call
		var args []any
		for i, arg := range in {
			if function.Type().IsVariadic() && i == len(in)-1 {
				args = append(args, items(arg)...)
				call = function.CallSlice
			} else {
				args = append(args, arg.Interface())
			}
		}
		if err := l.check(l.estimate(name, args)); err != nil {
			panic(err)
		}
		return call(in)
	}).Interface()
}

func (l limiter) estimate(name string, args []any) error {
	switch name {
	case "indent", "nindent":
		return l.meter.Afford(float64(args[0].(int)) * float64(2+strings.Count(args[1].(string), "\n")))
	case "join":
		return l.meter.Afford(float64(len(args[0].(string))) * float64(len(items(reflect.ValueOf(args[1])))))
	case "concat":
		length := 0
		for _, arg := range args {
			list := reflect.ValueOf(arg)
			if list.Kind() == reflect.Slice {
				length += list.Len()
			}
		}
		return l.meter.Afford(float64(length) * float64(reflect.TypeFor[any]().Size()))
	case "uniq":
		return l.meter.Estimate(name, []any{items(reflect.ValueOf(args[0]))})
	}
	return l.meter.Estimate(name, args)
}

func (l limiter) printf(format string, args ...any) (string, error) {
	size, err := l.meter.Read(reflect.ValueOf(args))
	if err != nil {
		return "", l.check(err)
	}
	most := float64(size) * escapeFactor
	if strings.Contains(format, "[") { // An index can print an argument many times.
		most *= float64(strings.Count(format, "%"))
	}
	if strings.ContainsAny(format, "*0123456789") && wideVerb.MatchString(format) {
		most += most / escapeFactor / 16 * 1e6
	}
	if err := l.check(l.meter.Afford(most)); err != nil {
		return "", err
	}
	return fmt.Sprintf(format, args...), nil
}

// items returns the items of a slice of any type, and nil for any other value.
func items(list reflect.Value) (all []any) {
	if list.Kind() != reflect.Slice {
		return nil
	}
	for i := range list.Len() {
		all = append(all, list.Index(i).Interface())
	}
	return all
}

// wideVerb matches a verb whose padding may be large. fmt pads each item of a list, by up to a million characters.
var wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*(\*|\d{3})`)

package chart

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// Limits on what one function is given.
const (
	// maxValues bounds what is parsed or encoded at once, which takes up to a kilobyte for each.
	maxValues = 250_000
	// maxTOMLBrackets bounds the recursion of a parser that has no bound of its own.
	maxTOMLBrackets = 10_000
	// The time to compile and match a glob grows exponentially with its wildcards.
	maxGlobBytes, maxGlobWildcards = 256, 8

	operationsPerValue = 20
	// escapeFactor is how much longer text can get when it is quoted.
	escapeFactor = 6
)

// guardOf names the probe that a function's arguments pass through, where reading them does not tell its cost.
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
	case "get", "set", "unset", "hasKey", "dig", "index", "pick", "pluck":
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
	if fields[len(fields)-1] == "Glob" {
		return "_glob"
	}
	return "_key"
}

// guards are those probes. Each hands on exactly what it got.
func (r *run) guards() template.FuncMap {
	all := template.FuncMap{"_hold": r.hold, "_release": r.release}
	for name, guard := range map[string]func(reflect.Value) error{
		"_yaml": r.guardYAML, "_json": r.guardJSON, "_toml": r.guardTOML, "_encoded": r.guardEncoded, "_tables": r.guardTables,
		"_items": r.guardItems, "_key": r.guardKey, "_glob": r.guardGlob, "_ranged": r.guardRange,
	} {
		all[name] = func(value reflect.Value) (reflect.Value, error) { return value, r.check(guard(concrete(value))) }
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
func (r *run) chargeValues(values, bytes int) error {
	if values > maxValues {
		return fmt.Errorf("a function's argument exceeds the limit of %d keys and values", maxValues)
	}
	return cmp.Or(r.meter.Afford(float64(bytes)*escapeFactor), r.meter.Spend(values*operationsPerValue+bytes/8))
}

// chargeParsed also counts the result, of which a probe sees only the top level.
func (r *run) chargeParsed(values, bytes int) error {
	return cmp.Or(r.chargeValues(values, bytes), r.meter.Allocate(values, bytes))
}

func (r *run) guardYAML(value reflect.Value) error {
	text := textOf(value)
	if err := r.chargeParsed(tree.EstimateNodes(text), len(text)); err != nil {
		return err
	}
	return r.chargeParsed(tree.AliasedNodes(text), 0)
}

func (r *run) guardJSON(value reflect.Value) error {
	return r.chargeParsed(tree.EstimateNodes(textOf(value)), len(textOf(value)))
}

func (r *run) guardTOML(value reflect.Value) error {
	text := textOf(value)
	tables, arrays := strings.Count(text, "{"), strings.Count(text, "[")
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
	if err := r.meter.Afford(8 * paths); err != nil {
		return err
	}
	return cmp.Or(r.meter.Spend(int(paths)/8), r.chargeParsed(keys+strings.Count(text, ","), len(text)))
}

func (r *run) guardEncoded(value reflect.Value) error {
	bytes, err := r.meter.Read(value)
	if err != nil {
		return err
	}
	values, _ := countValues(value, 0)
	return cmp.Or(r.chargeValues(values, bytes), r.meter.Allocate(values/4, 0))
}

// guardTables is for TOML, which prints the whole path of each table.
func (r *run) guardTables(value reflect.Value) error {
	if err := r.guardEncoded(value); err != nil {
		return err
	}
	_, paths := countValues(value, 0)
	return cmp.Or(r.meter.Afford(float64(paths)*escapeFactor), r.meter.Spend(min(paths/8, engine.MaxWork)))
}

// countValues returns how many are in a value that has been read, and the length of all their paths.
func countValues(value reflect.Value, path int) (values, paths int) {
	add := func(item reflect.Value, path int) {
		more, longer := countValues(item, path)
		values, paths = values+more, paths+longer
	}
	switch value = concrete(value); {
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

func (r *run) guardItems(value reflect.Value) error {
	if value.Kind() == reflect.Slice || value.Kind() == reflect.Map {
		return r.meter.Spend(value.Len())
	}
	return r.guardKey(value)
}

// guardKey counts the hashing of a long key.
func (r *run) guardKey(value reflect.Value) error {
	const bytesPerOperation = 256
	if length := len(textOf(value)); length >= bytesPerOperation {
		return r.meter.Spend(length / bytesPerOperation)
	}
	return nil
}

// guardRange counts the sorting of a map's keys, which a loop does even if it breaks at once.
func (r *run) guardRange(value reflect.Value) error {
	if value.Kind() == reflect.Map {
		return r.meter.Spend(8 * value.Len())
	}
	return nil
}

func (r *run) guardGlob(value reflect.Value) error {
	glob := textOf(value)
	wildcards := strings.Count(glob, "*") - strings.Count(glob, "**") + strings.Count(glob, "{")
	if len(glob) > maxGlobBytes || wildcards > maxGlobWildcards {
		return fmt.Errorf("a glob exceeds the limit of %d bytes or %d wildcards", maxGlobBytes, maxGlobWildcards)
	}
	return r.meter.Spend(len(glob)*len(glob)/8 + r.chart.files<<wildcards/4)
}

// hold keeps an argument that has been read while later ones run, since those can make it hold itself.
func (r *run) hold(value reflect.Value) reflect.Value {
	r.held = append(r.held, value)
	return value
}

// release reads the held arguments of a call again, once the last argument that could change them has run.
func (r *run) release(count int, last reflect.Value) (reflect.Value, error) {
	first := len(r.held) - count
	held := r.held[first:]
	r.held = r.held[:first]
	for _, value := range held {
		if concrete(value).Kind() == reflect.String {
			continue
		}
		if _, err := r.meter.Read(value); err != nil {
			return last, r.check(err)
		}
	}
	return last, nil
}

// guard passes a command's arguments through the probes that its function needs, and returns its text.
func guard(command *parse.CommandNode, name string, words []string, piped bool, reads func(argument int) bool) string {
	probe, last, held := guardOf(name, command.Args[0]), 0, 0
	for i, arg := range command.Args {
		if arg.Type() == parse.NodePipe || arg.Type() == parse.NodeChain {
			last = i
		}
	}
	for i := 1; i < len(words); i++ {
		arg := command.Args[i]
		isMap := i == 1 && probe == "_key" && name != "" && name != "dig" && name != "pluck"
		if probe != "" && !isMap && (!isLiteral(arg) || arg.Type() == parse.NodeString && probe != "_key") {
			words[i] = "(" + probe + " " + words[i] + ")"
		}
		if i < last && reads(i) && !isLiteral(arg) {
			words[i], held = "(_hold "+words[i]+")", held+1
		}
	}
	before := ""
	if piped && probe != "" {
		before = probe + " | "
	}
	if piped && last > 0 && reads(len(words)) {
		before, held = before+"_hold | ", held+1
	}
	if held > 0 {
		words[last] = fmt.Sprintf("(_release %d %s)", held, words[last])
	}
	return before + strings.Join(words, " ")
}

// printers returns the functions that join any number of arguments, each of which alone may fit.
func (r *run) printers() template.FuncMap {
	all := template.FuncMap{
		"print": fmt.Sprint, "println": fmt.Sprintln, "html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
		"cat": library()["cat"], "quote": library()["quote"], "squote": library()["squote"],
	}
	for name, function := range all {
		all[name] = func(args ...any) (string, error) {
			size, err := r.meter.Read(reflect.ValueOf(args))
			if err := r.check(cmp.Or(err, r.meter.Afford(float64(size)*escapeFactor))); err != nil {
				return "", err
			}
			return function.(func(...any) string)(args...), nil
		}
	}
	return all
}

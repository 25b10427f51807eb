package chart

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
)

var library = sync.OnceValue(sprig.TxtFuncMap)

// costly are the sprig functions whose cost the engine foresees.
var costly = strings.Fields(`repeat replace wrapWith split splitList splitn regexQuoteMeta until untilStep seq chunk uniq without
	trimAll trimall derivePassword semverCompare addf add1f subf mulf divf
	regexMatch regexFind regexFindAll regexSplit regexReplaceAll regexReplaceAllLiteral indent nindent join concat
	semver initials nospace swapcase title untitle snakecase camelcase kebabcase wrap urlParse`)

// functions returns those that take the place of Helm's: what could run away, differ between runs or reach outside.
func (r *run) functions() template.FuncMap {
	all := template.FuncMap{
		"printf": r.printf,
		"keys": func(objects ...map[string]any) ([]string, error) {
			keys := []string{}
			for _, object := range objects {
				if err := r.check(r.meter.Spend(len(object))); err != nil {
					return nil, err
				}
				keys = append(keys, slices.Sorted(maps.Keys(object))...)
			}
			return keys, nil
		},
		"values": func(object map[string]any) []any {
			values := []any{}
			for _, key := range slices.Sorted(maps.Keys(object)) {
				values = append(values, object[key])
			}
			return values
		},
		"osBase": path.Base, "osClean": path.Clean, "osDir": path.Dir, "osExt": path.Ext, "osIsAbs": path.IsAbs,
	}
	for _, name := range costly {
		for _, spelled := range []string{name, "must" + strings.ToUpper(name[:1]) + name[1:]} {
			if function, ok := library()[spelled]; ok {
				all[spelled] = r.foreseen(name, reflect.ValueOf(function))
			}
		}
	}
	maps.Copy(all, r.guards())
	maps.Copy(all, r.printers())
	maps.Copy(all, r.merges())
	for _, more := range []template.FuncMap{r.probes(), r.randomFunctions(), r.keptFunctions(), r.timeFunctions()} {
		maps.Copy(all, more)
	}
	return all
}

// foreseen returns a function of the same type that first asks the meter. text/template turns a panic into an error.
func (r *run) foreseen(name string, function reflect.Value) any {
	return reflect.MakeFunc(function.Type(), func(in []reflect.Value) []reflect.Value {
		if r.trial && strings.HasPrefix(name, "split") { // A chart that cuts a text apart means that structure.
			separator, text := in[0].String(), &in[len(in)-1]
			*text = reflect.ValueOf(strings.ReplaceAll(text.String(), Tame(separator), separator))
		}
		call := function.Call
		var args []any
		for i, arg := range in {
			if function.Type().IsVariadic() && i == len(in)-1 {
				args, call = append(args, items(arg)...), function.CallSlice
			} else {
				args = append(args, arg.Interface())
			}
		}
		if err := r.check(r.foresee(name, args)); err != nil {
			panic(err)
		}
		return call(in)
	}).Interface()
}

// items returns those of a list of any type, and nothing for any other value.
func items(list reflect.Value) (all []any) {
	for i := 0; list.Kind() == reflect.Slice && i < list.Len(); i++ {
		all = append(all, list.Index(i).Interface())
	}
	return all
}

func (r *run) foresee(name string, args []any) error {
	switch name {
	case "indent", "nindent":
		return r.meter.Afford(float64(args[0].(int)) * float64(2+strings.Count(args[1].(string), "\n")))
	case "join":
		return r.meter.Afford(float64(len(args[0].(string))) * float64(len(items(reflect.ValueOf(args[1])))))
	case "concat":
		length := 0
		for _, list := range args {
			if list := reflect.ValueOf(list); list.Kind() == reflect.Slice {
				length += list.Len()
			}
		}
		return r.meter.Afford(float64(length) * float64(reflect.TypeFor[any]().Size()))
	case "uniq":
		return r.meter.Foresee(name, []any{items(reflect.ValueOf(args[0]))})
	}
	return r.meter.Foresee(name, args)
}

// wideVerb matches one that may pad by more than is worth counting. fmt pads each item of a list, by up to a million.
var wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*(\*|\d{3})`)

func (r *run) printf(format string, args ...any) (string, error) {
	size, err := r.meter.Read(reflect.ValueOf(args))
	most := float64(size) * escapeFactor
	if strings.Contains(format, "[") { // An index can print an argument many times.
		most *= float64(strings.Count(format, "%"))
	}
	if strings.ContainsAny(format, "*0123456789") && wideVerb.MatchString(format) {
		most += most / escapeFactor / 16 * 1e6
	}
	if err := r.check(cmp.Or(err, r.meter.Afford(most))); err != nil {
		return "", err
	}
	return fmt.Sprintf(format, args...), nil
}

// timeFunctions know neither the server's clock nor its zone: it is always the moment at which the cluster first asked, in UTC.
func (r *run) timeFunctions() template.FuncMap {
	moment := func(value any) (time.Time, error) {
		switch value := value.(type) {
		case time.Time:
			return value, nil
		case int, int32, int64:
			return time.Unix(reflect.ValueOf(value).Int(), 0), nil
		}
		return r.now()
	}
	inZone := func(layout string, value any, name string) (string, error) {
		zone, unknown := time.LoadLocation(name)
		if unknown != nil || name == "Local" {
			zone = time.UTC
		}
		t, err := moment(value)
		return t.In(zone).Format(layout), err
	}
	since := func(value any) (string, error) {
		then, err := moment(value)
		now, failed := r.now()
		return now.Sub(then).Round(time.Second).String(), cmp.Or(err, failed)
	}
	return template.FuncMap{
		"now": r.now, "ago": since, "dateInZone": inZone, "date_in_zone": inZone,
		"date":           func(layout string, value any) (string, error) { return inZone(layout, value, "UTC") },
		"htmlDate":       func(value any) (string, error) { return inZone(time.DateOnly, value, "UTC") },
		"htmlDateInZone": func(value any, zone string) (string, error) { return inZone(time.DateOnly, value, zone) },
		"mustToDate":     func(layout, text string) (time.Time, error) { return time.ParseInLocation(layout, text, time.UTC) },
		"toDate": func(layout, text string) time.Time {
			t, _ := time.ParseInLocation(layout, text, time.UTC) // sprig's gives the zero time too.
			return t
		},
		"durationRound": func(value any) (_ string, err error) {
			if _, isTime := value.(time.Time); isTime {
				value, err = since(value)
			}
			return library()["durationRound"].(func(any) string)(value), err
		},
	}
}

package chart

import (
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
)

var library = sync.OnceValue(sprig.TxtFuncMap)

// costly are the sprig functions whose cost the meter must estimate before the call.
var costly = strings.Fields(`repeat replace wrapWith split splitList splitn regexQuoteMeta until untilStep seq chunk uniq without
	trimAll trimall derivePassword semverCompare addf add1f subf mulf divf
	regexMatch regexFind regexFindAll regexSplit regexReplaceAll regexReplaceAllLiteral indent nindent join concat
	semver initials nospace swapcase title untitle snakecase camelcase kebabcase wrap urlParse`)

// builtIn are the functions of text/template itself.
var builtIn = strings.Fields(`and or not call html js urlquery index slice len print printf println eq ne lt le gt ge`)

// functionNames returns those that a chart may call, as a parser takes them.
func functionNames() map[string]any {
	names := new(run).functions()
	maps.DeleteFunc(names, func(name string, _ any) bool { return strings.HasPrefix(name, "_") })
	for _, name := range builtIn {
		names[name] = true
	}
	return names
}

// functions returns Helm's, with replacements for those that are unbounded, are not repeatable, or read the server.
func (r *run) functions() template.FuncMap {
	limits := limiter{r}
	random := generator{r}
	all := maps.Clone(library())
	delete(all, "env")
	delete(all, "expandenv")
	maps.Copy(all, template.FuncMap{
		"printf": limits.printf,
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
	})
	for _, name := range costly {
		for _, spelled := range []string{name, "must" + strings.ToUpper(name[:1]) + name[1:]} {
			if function, ok := library()[spelled]; ok {
				all[spelled] = limits.withEstimate(name, reflect.ValueOf(function))
			}
		}
	}
	for _, more := range []template.FuncMap{
		r.helmFunctions(), r.clusterFunctions(), r.watchedFunctions(),
		limits.guards(), limits.printers(), limits.merges(),
		tracer{r}.probes(),
		random.randomFunctions(), random.keptFunctions(), random.timeFunctions(),
	} {
		maps.Copy(all, more)
	}
	return all
}

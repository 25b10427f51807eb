package chart

import (
	"maps"
	"reflect"
	"strings"
	"text/template"
)

// merges returns safe versions of sprig's merge functions. Where maps are shared, sprig's can make the source contain
// itself halfway through, and then overflow the stack.
func (l limiter) merges() template.FuncMap {
	all := template.FuncMap{}
	for name, strict := range map[string]string{
		"merge": "mustMerge", "mustMerge": "mustMerge",
		"mergeOverwrite": "mustMergeOverwrite", "mustMergeOverwrite": "mustMergeOverwrite",
	} {
		merge := library()[strict].(func(map[string]any, ...map[string]any) (any, error))
		all[name] = func(target map[string]any, sources ...map[string]any) (any, error) {
			for i, source := range sources {
				if i > 0 { // The merges before may have changed either.
					if _, err := l.meter.Read(reflect.ValueOf([]any{target, source})); err != nil {
						return nil, l.check(err)
					}
				}
				l.willMerge(target)
				merged, err := merge(target, unshared(target, source))
				if err != nil && !strings.HasPrefix(name, "must") {
					return "", nil // As sprig does.
				}
				if err != nil {
					return nil, err
				}
				target = merged.(map[string]any)
			}
			return target, nil
		}
	}
	return all
}

// unshared returns the source, with copies of the maps that a merge into the target could change while it reads them.
func unshared(target, source map[string]any) map[string]any {
	seen := map[uintptr]bool{}
	shared := false
	eachMap(reflect.ValueOf(target), func(address uintptr) {
		shared = shared || seen[address]
		seen[address] = true
	})
	eachMap(reflect.ValueOf(source), func(address uintptr) { shared = shared || seen[address] })
	if !shared {
		return source
	}
	copied := maps.Clone(source)
	for key, value := range source {
		if isObject(reflect.ValueOf(target[key])) && isObject(reflect.ValueOf(value)) { // The merge enters no others.
			copied[key] = copyMaps(reflect.ValueOf(value)).Interface()
		}
	}
	return copied
}

func isObject(value reflect.Value) bool {
	return value.Kind() == reflect.Map && !value.IsNil() && value.Type().Elem().Kind() == reflect.Interface
}

// eachMap visits the maps that a merge can enter, which it does not do through lists.
func eachMap(value reflect.Value, visit func(address uintptr)) {
	value = concrete(value)
	if !isObject(value) {
		return
	}
	visit(value.Pointer())
	for entries := value.MapRange(); entries.Next(); {
		eachMap(entries.Value(), visit)
	}
}

func copyMaps(value reflect.Value) reflect.Value {
	object := concrete(value)
	if !isObject(object) {
		return value
	}
	copied := reflect.MakeMapWithSize(object.Type(), object.Len())
	for entries := object.MapRange(); entries.Next(); {
		copied.SetMapIndex(entries.Key(), copyMaps(entries.Value()))
	}
	return copied
}

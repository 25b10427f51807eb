package chart

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"text/template/parse"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// layout is what Helm works out before it runs a template: the subcharts that are on, the merged values, and the
// definitions. None of that depends on the text of a value, so inputs that differ only in their strings share a layout.
type layout struct {
	chosen *helm.Chart
	// contexts are those of partsOf the chosen chart, with a hole for each string of the input.
	contexts []common.Values
	// files are those that print, in the order in which Helm runs them.
	files     []*templateFile
	templates definitions
	// recorded is the first run that has succeeded.
	recorded atomic.Pointer[recording]

	// problem is why the chart cannot be rendered, and invalid why its templates cannot. Either may be nil.
	problem, invalid v1.Problems
}

// templateFile is a template of a chart or a subchart that is on.
type templateFile struct {
	*program
	// name is Helm's, and folder that of the chart's templates.
	name, folder string
	// context is the index of its own.
	context int
}

// maxLayoutBytes bounds the layouts of one chart, with their recordings.
const maxLayoutBytes = 64 << 20

// hole stands for a string of the input that is not empty, by its index.
type hole int

// MarshalJSON makes all holes look alike.
func (hole) MarshalJSON() ([]byte, error) { return []byte(`"*"`), nil }

// punch replaces the strings in decoded JSON with holes, and appends their texts.
func punch(value any, texts *[]string) any {
	switch value := value.(type) {
	case string:
		if value != "" {
			*texts = append(*texts, value)
			return hole(len(*texts) - 1)
		}
	case []any:
		for i, item := range value {
			value[i] = punch(item, texts)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			value[key] = punch(value[key], texts)
		}
	}
	return value
}

// layoutOf returns the layout of an input, and the texts for its holes.
func (c *Chart) layoutOf(in Input) (_ *layout, texts []string) {
	values := map[string]any{}
	// Every number is a float64, as in Helm.
	if err := json.Unmarshal(in.Values.AppendJSON(nil), &values); err != nil {
		return c.refuse(err), nil
	}
	punch(values, &texts)
	key, err := json.Marshal([]any{in.Release, in.Namespace, in.Kubernetes, in.APIVersions, in.Upgrade, in.Unobserved, in.servedOrNil(), values})
	if err != nil {
		return c.refuse(err), nil
	}
	return c.layouts.Get(string(key), func() (*layout, int) { return c.layOut(in, values), c.layoutSize }), texts
}

func (c *Chart) refuse(err error) *layout {
	return &layout{problem: v1.Problems{v1.NewProblem(c.position(c.Name+"/Chart.yaml"), "chart", "%v", err)}}
}

func (c *Chart) layOut(in Input, values map[string]any) *layout {
	capabilities, err := capabilitiesOf(in)
	if err != nil {
		return c.refuse(err)
	}
	l := &layout{chosen: editable(c.helm), templates: definitions{}}
	wanted := l.chosen.Metadata.KubeVersion
	if wanted != "" && !chartutil.IsCompatibleRange(wanted, capabilities.KubeVersion.String()) {
		return c.refuse(fmt.Errorf("the chart needs Kubernetes %s, and the cluster has %s", wanted, in.Kubernetes))
	}
	if err := chartutil.ProcessDependencies(l.chosen, values); err != nil {
		return c.refuse(err)
	}
	release := common.ReleaseOptions{Name: in.Release, Namespace: in.Namespace, Revision: 1, IsInstall: !in.Upgrade, IsUpgrade: in.Upgrade}
	const skipSchema = true // Helm's check would follow $ref to files and URLs.
	root, err := util.ToRenderValuesWithSchemaValidation(l.chosen, values, release, capabilities, skipSchema)
	if err != nil {
		return c.refuse(err)
	}
	if l.contexts, err = contextsOf(l.chosen, root); err != nil {
		return c.refuse(err)
	}
	l.addFiles(c)
	return l
}

// addFiles goes from the deepest file to the chart's own, so that the definitions of those prevail.
func (l *layout) addFiles(c *Chart) {
	byName := map[string]*templateFile{}
	for i, part := range partsOf(l.chosen) {
		for _, file := range part.Templates {
			name := path.Join(part.ChartFullPath(), file.Name)
			if isPartial(name) || l.contexts[i] != nil {
				byName[name] = &templateFile{c.programs[file], name, path.Join(part.ChartFullPath(), "templates"), i}
			}
		}
	}
	files := slices.SortedFunc(maps.Values(byName), func(a, b *templateFile) int {
		return cmp.Or(cmp.Compare(strings.Count(b.name, "/"), strings.Count(a.name, "/")), cmp.Compare(b.name, a.name))
	})
	for _, file := range files {
		trees, err := file.trees()
		if err != nil {
			l.invalid = v1.Problems{file.explain(err)}
			return
		}
		l.templates.add(trees.defined)
		l.templates.add(map[string]*parse.Tree{file.name: trees.main})
		if !isPartial(file.name) {
			l.files = append(l.files, file)
		}
	}
}

func isPartial(name string) bool { return strings.HasPrefix(path.Base(name), "_") }

// copier fills the holes in a copy of a layout's contexts. Each run needs its own, since templates can change them.
type copier struct {
	texts []string
	// copies are by the address of the original, so that what is shared there is shared in the copy.
	copies map[uintptr]map[string]any
	// addresses are those of all that has been copied.
	addresses map[uintptr]bool
}

func (c *copier) copy(value any) any {
	switch value := value.(type) {
	case nil, string, bool, float64, []byte:
		return value
	case hole:
		return c.texts[value]
	case map[string]any:
		return c.copyMap(value)
	case common.Values:
		return common.Values(c.copyMap(value))
	}
	return c.copyOther(reflect.ValueOf(value)).Interface()
}

func (c *copier) copyMap(original map[string]any) map[string]any {
	address := reflect.ValueOf(original).Pointer()
	if original == nil || c.copies[address] != nil {
		return c.copies[address]
	}
	copied := make(map[string]any, len(original))
	c.copies[address] = copied
	c.addresses[reflect.ValueOf(copied).Pointer()] = true
	for key, item := range original {
		copied[key] = c.copy(item)
	}
	return copied
}

// copyOther is for lists, and for the types of the chart's metadata, files and capabilities.
func (c *copier) copyOther(original reflect.Value) reflect.Value {
	item := func(value reflect.Value) reflect.Value {
		if value.IsZero() {
			return value
		}
		return reflect.ValueOf(c.copy(value.Interface()))
	}
	var copied reflect.Value
	switch kind := original.Kind(); {
	case original.IsZero():
		return original
	case kind == reflect.Slice:
		copied = reflect.MakeSlice(original.Type(), original.Len(), original.Len())
		for i := range original.Len() {
			copied.Index(i).Set(item(original.Index(i)))
		}
	case kind == reflect.Map:
		copied = reflect.MakeMapWithSize(original.Type(), original.Len())
		for entries := original.MapRange(); entries.Next(); {
			copied.SetMapIndex(entries.Key(), item(entries.Value()))
		}
	case kind == reflect.Pointer:
		copied = reflect.New(original.Type().Elem())
		copied.Elem().Set(original.Elem())
	default:
		return original
	}
	c.addresses[copied.Pointer()] = true
	return copied
}

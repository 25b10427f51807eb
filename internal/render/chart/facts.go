package chart

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"text/template"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// A chart asks about its cluster while it runs, and a render may not. So a run takes the answers that are known,
// and notes the questions. Its caller answers those, and runs the chart again if that changes anything.

// maxLookups bounds the different lookups of one render. Beyond maxAPIs questions, a chart counts as listing them all.
const maxLookups, maxAPIs = 200, 1000

// Facts are what a chart can find out about its cluster. The zero value gives what helm template does.
type Facts struct {
	Upgrade bool
	// Served holds the APIs for which the cluster differs from what its version serves by default.
	Served map[string]bool
	// Found holds what lookups find. One that is not there finds nothing, not even an empty list.
	Found map[v1.Lookup][]v1.Object
	// Unobserved is for a chart that was released before it could be told any of this, and must stay as it was.
	// Its files' last lines then get no line break, which Helm adds.
	Unobserved bool
}

// Key is the same for equal facts.
func (f Facts) Key() string {
	var key strings.Builder
	fmt.Fprintf(&key, "%t %t %#v", f.Upgrade, f.Unobserved, f.servedOrNil())
	for _, lookup := range slices.SortedFunc(maps.Keys(f.Found), CompareLookups) {
		fmt.Fprintf(&key, " %q", lookup)
		for _, object := range f.Found[lookup] {
			fmt.Fprintf(&key, "%s%q", object.JSON, object.Secrets)
		}
	}
	return key.String()
}

func (f Facts) servedOrNil() map[string]bool {
	if len(f.Served) == 0 {
		return nil
	}
	return f.Served
}

// CompareLookups orders them by their fields.
func CompareLookups(a, b v1.Lookup) int {
	return slices.Compare([]string{a.APIVersion, a.Kind, a.Namespace, a.Name}, []string{b.APIVersion, b.Kind, b.Namespace, b.Name})
}

// Questions are what a run has asked about the cluster, also if it has failed.
type Questions struct {
	Lookups sets.Set[v1.Lookup]
	// Secret are those of Lookups whose arguments come from a secret.
	Secret sets.Set[v1.Lookup]
	apiQuestions
}

// apiQuestions are those about .Capabilities.APIVersions.
type apiQuestions struct {
	APIs sets.Set[string]
	// ListsAPIs tells that the chart has read the whole list.
	ListsAPIs bool
}

func (q *apiQuestions) add(more apiQuestions) {
	if q.APIs == nil && more.APIs != nil {
		q.APIs = sets.New[string]()
	}
	maps.Copy(q.APIs, more.APIs)
	q.ListsAPIs = q.ListsAPIs || more.ListsAPIs
}

// Mentions tell what a chart may ask, as far as its text shows.
type Mentions struct{ Lookup, Upgrade bool }

// With adds what a text mentions.
func (m Mentions) With(text []byte) Mentions {
	has := func(word string) bool { return bytes.Contains(text, []byte(word)) }
	return Mentions{
		Lookup:  m.Lookup || has("lookup") && has("{{"),
		Upgrade: m.Upgrade || has(".IsUpgrade") || has(".IsInstall"),
	}
}

// Try runs the chart only to find out what it asks, and which objects it then prints. It generates and checks nothing.
func (c *Chart) Try(in Input) *Output {
	defer in.Lease.Shrink(in.Lease.Used())
	in.Entropy.assigned = assign(in.Entropy.Draws)
	r := c.run(in, true)
	inNamespace(r.objects, in.Namespace)
	return &Output{Objects: r.objects, Problems: r.problems, Asked: r.asked, Found: in.Found, Usage: r.meter.Usage()}
}

// InstalledCRDs returns those of the crds folders, which Helm installs before it looks at what the cluster serves.
func (out *Output) InstalledCRDs() (crds []v1.Object) {
	for _, o := range out.Objects {
		if o.isCRDs && o.ID().IsCRD() {
			crds = append(crds, v1.Object{ObjectID: o.ID(), JSON: o.JSON})
		}
	}
	return crds
}

// clusterFunctions returns lookup, and the probes that see what is asked of .Capabilities.
func (r *run) clusterFunctions() template.FuncMap {
	return template.FuncMap{
		"lookup": r.lookup,
		"_api": func(api reflect.Value) (reflect.Value, error) {
			text := textOf(concrete(api))
			r.effects.readText(text)
			if len(r.effects.APIs) >= maxAPIs {
				r.effects.ListsAPIs = true
			} else {
				r.effects.add(apiQuestions{APIs: sets.New(text)})
			}
			return api, r.check(r.meter.Spend(len(text)))
		},
		"_apis": func(value reflect.Value) reflect.Value {
			r.effects.ListsAPIs = true
			return value
		},
	}
}

func (r *run) lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	const maxArgumentBytes = 1024
	lookup := v1.Lookup{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}
	r.effects.varies = true
	if len(apiVersion)+len(kind)+len(namespace)+len(name) > maxArgumentBytes {
		return nil, fmt.Errorf("its arguments exceed the limit of %d bytes", maxArgumentBytes)
	}
	if !r.asked.Lookups.Has(lookup) && len(r.asked.Lookups) >= maxLookups {
		return nil, fmt.Errorf("the chart exceeds the limit of %d different lookups", maxLookups)
	}
	r.asked.Lookups.Insert(lookup)

	objects, answered := r.in.Found[lookup]
	items := []any{}
	for _, object := range objects {
		if err := r.check(r.meter.Spend(len(object.JSON))); err != nil {
			return nil, err
		}
		var item map[string]any // Each call gets its own, which the chart may change.
		if err := utiljson.Unmarshal(object.JSON, &item); err != nil {
			return nil, fmt.Errorf("read the answer about %s: %w", object.ObjectID, err)
		}
		if name != "" {
			return item, nil
		}
		items = append(items, item)
	}
	if !answered || name != "" {
		return map[string]any{}, nil
	}
	return map[string]any{"apiVersion": apiVersion, "kind": kind + "List", "metadata": map[string]any{}, "items": items}, nil
}

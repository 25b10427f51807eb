package helm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/internal/cli/importer/repository"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/render/chart"
)

// fluxLabels starts the labels that helm-controller adds to each object.
const fluxLabels = "helm.toolkit.fluxcd.io/"

// objects are by their kind, namespace and name.
type objects map[string]*v1.Node

// index leaves the release's namespace out, since Slipway fills that in and Helm does not.
func index(all []*v1.Node, namespace string) objects {
	indexed := objects{}
	for _, object := range repository.OpenLists(all) {
		if cmp.Or(object.TextOf("metadata", "namespace"), namespace) == namespace {
			object = object.Set(nil, "metadata", "namespace")
		}
		indexed[importer.Subject(object)] = object
	}
	return indexed
}

// manifestOf returns the objects that Helm has applied, or none if they cannot be read.
func manifestOf(deployed *release.Release) objects {
	documents, _ := repository.Parse("", []byte(deployed.Manifest)) // The comparison then finds that all are missing.
	return index(documents, deployed.Namespace)
}

// compare renders a release, and says how that differs from its record, or returns "". It names no value.
// A second render, with other randomness and at another time, tells which fields cannot be compared.
func (c *cluster) compare(r *importer.Release, packed []byte, recorded objects) string {
	loaded, problems := chart.Load(packed, r.Chart.Name)
	if loaded == nil {
		return "its chart cannot be loaded: " + problems.Errors()[0].Error()
	}
	var renders [2]objects
	for i := range renders {
		version, _ := chart.Kubernetes(c.kubernetes) // It is empty then.
		out := loaded.Render(chart.Input{
			Release: r.Name, Namespace: r.Namespace, Values: r.Values(), Locate: func(at v1.Position) v1.Position { return at },
			Kubernetes: cmp.Or(version, chart.DefaultKubernetes), APIVersions: c.apiVersions,
			Entropy: entropy(i),
		})
		if out.Problems.Failed() {
			return fmt.Sprintf("its chart fails at %s; slipway lint tells why once it is turned on", out.Problems.Errors()[0].Position)
		}
		var roots []*v1.Node
		for _, object := range chart.Arrange(out.Objects, false).Objects {
			roots = append(roots, object.Root)
		}
		renders[i] = index(roots, r.Namespace)
	}
	var differences []string
	for _, name := range slices.Sorted(maps.Keys(recorded)) {
		if renders[0][name] == nil {
			differences = append(differences, name+" is missing")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(renders[0])) {
		if recorded[name] == nil {
			differences = append(differences, name+" is new")
			continue
		}
		for _, pointer := range differing(recorded[name], renders[0][name], renders[1][name], "") {
			differences = append(differences, name+" at "+pointer)
		}
	}
	if differences == nil {
		return ""
	}
	const shown = 5
	text := strings.Join(differences[:min(shown, len(differences))], "; ")
	if len(differences) > shown {
		text += "; and " + problem.Count(len(differences)-shown, "other difference")
	}
	return "it renders differently from what Helm has applied, as after a post-renderer: " + text +
		"; compare helm get manifest with slipway render, and set the difference in the template's values, or accept it"
}

// entropy returns the randomness and the time of render 0 or 1. The two times differ in each of their parts.
func entropy(render int) chart.Entropy {
	seed := fmt.Sprint("comparison-", render)
	return chart.Entropy{Seed: seed, Kept: map[string]string{}, Make: func(call chart.Call) (string, error) {
		switch {
		case call.Function == "now":
			return []string{"2001-02-03T04:05:06Z", "2012-11-25T17:38:49Z"}[render], nil
		case strings.Contains(call.Function, "Cert") || strings.HasPrefix(call.Function, "genCA"):
			text, err := json.Marshal(chart.Certificate{Cert: seed + "-certificate", Key: seed + "-key"})
			return string(text), err
		}
		return seed, nil
	}}
}

// differing returns the JSON pointers at which a render differs from the record, apart from those where it is random.
func differing(recorded, rendered, again *v1.Node, pointer string) (pointers []string) {
	switch {
	case importer.Equal(recorded, rendered), recorded.Absent() && rendered.Absent():
		return nil
	case isMap(recorded) && isMap(rendered):
		var keys []string
		for _, item := range slices.Concat(recorded.Children(), rendered.Children()) {
			if !strings.HasPrefix(item.Key, fluxLabels) {
				keys = append(keys, item.Key)
			}
		}
		for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
			pointers = append(pointers, differing(recorded.Get(key), rendered.Get(key), again.Get(key), v1.JSONPointer(pointer, key))...)
		}
		return pointers
	case areAlikeLists(recorded, rendered) && areAlikeLists(rendered, again):
		for i := range rendered.Items {
			pointers = append(pointers, differing(recorded.Items[i], rendered.Items[i], again.Items[i], rendered.Step(pointer, i))...)
		}
		return pointers
	case !importer.Equal(rendered, again) || rendered != nil && rendered.Secret:
		return nil
	}
	return []string{pointer}
}

func areAlikeLists(a, b *v1.Node) bool {
	return a.Is(v1.ListNode) && b.Is(v1.ListNode) && len(a.Items) == len(b.Items)
}

func isMap(n *v1.Node) bool { return n.Absent() || n.Kind == v1.MapNode }

package crd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/cel"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
)

// The annotations of a template's CRD. The second holds all that conversion takes, so that it works while the server is unreachable.
const (
	TemplateAnnotation = "slipway.dev/template"
	tableAnnotation    = "slipway.dev/conversion"
)

// Published is a version of a template.
type Published struct {
	*v1.TemplateDocument
	Withdrawn bool
}

// API is a template that is a kind of its own.
type API struct {
	v1.TemplateAPI
	Template string
	// Versions are all that it has, in order, even those from before it had an API.
	Versions []Published
}

// APIs returns those of the templates that some version of gives one, by the templates' names.
func APIs(all []Published) (apis []API) {
	byName := map[string]*API{}
	for _, p := range slices.SortedFunc(slices.Values(all), func(a, b Published) int { return cmp.Compare(a.Spec.Version, b.Spec.Version) }) {
		api := cmp.Or(byName[p.Metadata.Name], &API{Template: p.Metadata.Name})
		api.TemplateAPI = *cmp.Or(p.Spec.API, &api.TemplateAPI)
		api.Versions = append(api.Versions, p)
		byName[api.Template] = api
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if byName[name].Kind != "" {
			apis = append(apis, *byName[name])
		}
	}
	return apis
}

// VersionName returns the API version of a template's.
func VersionName(number int) string { return "v" + strconv.Itoa(number) }

// numberOf is the reverse, and takes the group too.
func numberOf(apiVersion string) int {
	number, _ := strconv.Atoi(apiVersion[strings.LastIndex(apiVersion, "v")+1:]) // 0 is no version's.
	return number
}

// CRD returns its definition, but for the webhook's address. It keeps the migrations of the live one, which may be nil.
// With bridge, it also keeps that one's versions, so that their objects can be rewritten before those go.
func (a API) CRD(live Object, bridge bool) Object {
	table, versions := tableOf(live), map[int]any{}
	old, _, _ := unstructured.NestedSlice(live, "spec", "versions")
	for i := 0; bridge && i < len(old); i++ {
		version, _ := old[i].(Object)
		versions[numberOf(fmt.Sprint(version["name"]))], version["storage"] = version, false
	}
	kind := Kind{
		plural:  document.APIResource(a.TemplateAPI).Resource,
		status:  reflect.TypeFor[ClusterStatus](),
		columns: clusterColumns(".spec.templateVersion"),
	}
	forms := map[int]*form.Schema{}
	for _, p := range a.Versions {
		forms[p.Spec.Version], _ = form.Parameters(p.Ref().String(), p.Spec.Parameters) // It was checked before it was published.
		table[p.Spec.Version] = describe(forms[p.Spec.Version], p.Spec.Migrations)
	}
	for i, p := range a.Versions {
		kind.GroupVersionKind = schema.GroupVersionKind{Group: a.Group, Version: VersionName(p.Spec.Version), Kind: a.Kind}
		kind.about, kind.spec = strings.TrimSpace(
			fmt.Sprintf("A cluster of the template %s. %s", a.Template, p.Spec.Comment),
		), specOf(
			forms[p.Spec.Version],
			a.needs(table, forms, p.Spec.Version),
			len(forms),
		)
		version := kind.version()
		version["storage"] = i == len(a.Versions)-1
		if p.Withdrawn {
			version["deprecated"], version["deprecationWarning"] = true, fmt.Sprintf("template %s is withdrawn; move to another version", p.Ref())
		}
		versions[p.Spec.Version] = version
	}
	var ordered []any
	for _, number := range slices.Sorted(maps.Keys(table)) {
		entry := table[number]
		switch {
		case versions[number] != nil:
			ordered = append(ordered, versions[number])
		case entry.Migrations == nil:
			delete(table, number)
		default:
			table[number] = version{Migrations: entry.Migrations, Retired: true}
		}
	}
	text, _ := json.Marshal(table) // It holds only strings and numbers.
	crd := &unstructured.Unstructured{Object: Plain(kind.definition(ordered))}
	crd.SetAnnotations(map[string]string{TemplateAnnotation: a.Template, tableAnnotation: string(text)})
	return crd.Object
}

// WithWebhook has a template's CRD convert by the operator.
func WithWebhook(crd, clientConfig Object) Object {
	conversion := Object{"strategy": "Webhook", "webhook": Object{"conversionReviewVersions": []any{"v1"}, "clientConfig": clientConfig}}
	_ = unstructured.SetNestedField(crd, conversion, "spec", "conversion") // It has a spec.
	return crd
}

// An operator that runs in its cluster converts behind this Service, at this path and then the CRD's name.
const (
	ServiceName = "slipway-operator"
	ConvertPath = "/convert/"
)

// Service returns the address of that webhook for a CRD.
func Service(namespace, crd string) Object {
	return Object{"service": Object{"namespace": namespace, "name": ServiceName, "port": int64(443), "path": ConvertPath + crd}}
}

// needs returns, for each key of a version, the versions of the template that cannot do without its value.
func (a API) needs(t table, forms map[int]*form.Schema, number int) map[string][]string {
	needs, steps := map[string][]string{}, form.Steps{}
	for _, p := range a.Versions {
		steps = steps.With(p.Spec.Migrations)
		other := p.Spec.Version
		supplied := steps.Migrate(nil)
		way := t.way(number, p.Spec.Version)
		for _, key := range forms[number].Keys() {
			there := way.carry(key, nil).key
			_, set := supplied[there]
			if there != "" && !set && forms[other].Param(there).Required() {
				needs[key] = append(needs[key], strconv.Itoa(other))
			}
		}
	}
	return needs
}

func specOf(parameters *form.Schema, needs map[string][]string, versions int) Object {
	spec := schemaOf(reflect.TypeFor[clusterSpec]())
	values := Object{"type": "object", "description": "The template's form, as this API version has it.", "properties": Object{}}
	delete(propertiesOf(spec), "template")
	propertiesOf(spec)["values"], propertiesOf(spec)["templateVersion"] = values, Object{
		"type":        "integer",
		"minimum":     1,
		"description": "The version of the template that the cluster runs, whatever API version this is read or written in.",
	}
	propertiesOf(spec)[KeptField] = Object{
		"type":        "string",
		"description": "Not for you to write. It stands in for the annotation " + KeptAnnotation + " where that would be too large.",
	}
	spec["required"] = []string{"templateVersion"}
	var rules []any
	for _, key := range parameters.Keys() {
		p := parameters.Param(key)
		property := p.OpenAPI()
		name, reachable := cel.Escape(key)
		present := "has(self.values) && has(self.values." + name + ")"
		needed := strings.Join(needs[key], ", ")
		if len(needs[key]) == versions {
			require(values, key)
		} else if needed != "" && reachable {
			rules = append(rules, rule("!(self.templateVersion in ["+needed+"]) || "+present, "values."+key+" is required with templateVersion "+needed))
		}
		propertiesOf(values)[key] = property
		if !p.Immutable || p.IsSecret() || p.Autoselect || p.IsObject() { // Only the server can compare those.
			continue
		}
		unset := map[bool]string{true: "size(%[1]s) == 0 || "}[p.IsList() || p.Shape().Type == "string"] + "%[2]s"
		property[validations] = []any{rule(fmt.Sprintf(unset, "oldSelf", "self == oldSelf"), key+" is immutable")}
		if reachable && p.When == nil {
			stays := fmt.Sprintf(unset, "oldSelf.values."+name, present)
			rules = append(rules, rule("!has(oldSelf.values) || !has(oldSelf.values."+name+") || "+stays, key+" is immutable, so it cannot be removed"))
		}
	}
	if values["required"] != nil {
		require(spec, "values")
	}
	if rules != nil {
		spec[validations] = rules
	}
	return spec
}

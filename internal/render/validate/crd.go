package validate

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	names "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// ruleBudget is the CEL cost that all rules of one revision may spend: twice
// what the API server allows for one object.
const ruleBudget = 2 * celconfig.RuntimeCELCostBudget

// definition is a compiled CRD. One that has problems has no versions, so its objects are not checked.
type definition struct {
	kind     schema.GroupKind
	problems v1.Problems
	versions func() (servedVersions, error)
	// hasDuplicates is true if server-side apply would refuse the CRD itself. That is not among the problems, because a
	// CRD that is only given to New is never applied.
	hasDuplicates bool
}

// servedVersions compile each when it is first needed.
type servedVersions map[string]func() (*version, error)

// version is one compiled version of a CRD.
type version struct {
	schema    *structural.Structural
	validator validation.SchemaValidator
	rules     *cel.Validator
	lists     *listSchema
	patterns  *patterns
	ownStatus bool
}

func compile(root *v1.Node, text []byte) *definition {
	d := &definition{
		kind: schema.GroupKind{Group: root.TextOf("spec", "group"), Kind: root.TextOf("spec", "names", "kind")},
	}
	d.hasDuplicates = checkLists(root, kindOf(root)) != nil
	if kindOf(root).Version != "v1" {
		return d
	}
	d.problems = checkBuiltIn(root, reflect.TypeFor[apiextensionsv1.CustomResourceDefinition]())
	if d.problems != nil {
		return d
	}
	crd, err := toInternal(text)
	if err != nil {
		d.problems.Add(root.At, "", "%v", err)
		return d
	}
	d.problems = explain(root, crdvalidation.ValidateCustomResourceDefinition(context.Background(), crd))
	if d.problems == nil {
		d.versions = versionsOf(text)
	}
	return d
}

// versionsOf decodes a valid CRD only once an object needs it. Most have none in their revision.
func versionsOf(text []byte) func() (servedVersions, error) {
	return sync.OnceValues(func() (servedVersions, error) {
		crd, err := toInternal(text)
		if err != nil {
			return nil, err
		}
		served := servedVersions{}
		for _, v := range crd.Spec.Versions {
			if v.Served {
				served[v.Name] = sync.OnceValues(func() (*version, error) { return compileVersion(crd, v.Name) })
			}
		}
		return served, nil
	})
}

// toInternal decodes a CRD into the API server's internal type, with its defaults.
func toInternal(text []byte) (*apiextensions.CustomResourceDefinition, error) {
	var external apiextensionsv1.CustomResourceDefinition
	if err := json.Unmarshal(text, &external); err != nil {
		return nil, err
	}
	external.Status = apiextensionsv1.CustomResourceDefinitionStatus{}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(&external)
	var crd apiextensions.CustomResourceDefinition
	err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(&external, &crd, nil)
	if err != nil {
		return nil, err
	}
	return &crd, nil
}

func compileVersion(crd *apiextensions.CustomResourceDefinition, name string) (*version, error) {
	props, err := apiextensions.GetSchemaForVersion(crd, name)
	if err != nil {
		return nil, err
	}
	subresources, err := apiextensions.GetSubresourcesForVersion(crd, name)
	if err != nil {
		return nil, err
	}
	v := &version{ownStatus: subresources != nil && subresources.Status != nil}
	if v.schema, err = structural.NewStructural(props.OpenAPIV3Schema); err != nil {
		return nil, err
	}
	v.patterns = &patterns{root: props.OpenAPIV3Schema}
	v.lists = customLists(v.schema, true)
	v.rules = cel.NewValidator(v.schema, true, celconfig.PerCallLimit)
	if v.validator, _, err = validation.NewSchemaValidator(props.OpenAPIV3Schema); err != nil {
		return nil, err
	}
	return v, nil
}

// check does to a copy of the object what the API server does on a create:
// prune, default, validate, then run the CEL rules.
func (d *definition) check(m Manifest, versionName string, budget *int64) (defaulted map[string]any, _ v1.Problems) {
	if d.versions == nil {
		return nil, nil
	}
	versions, err := d.versions()
	if err != nil {
		return nil, v1.Problems{v1.NewProblem(m.Root.At, "", "read its CRD: %v", err)}
	}
	compiled, served := versions[versionName]
	if !served {
		return nil,
			v1.Problems{v1.NewProblem(m.Root.Where("apiVersion"), "apiVersion", "its CRD does not serve version %s%s",
				problem.Quote(versionName), problem.Suggest("", slices.Collect(maps.Keys(versions))))}
	}
	v, err := compiled()
	if err != nil {
		return nil, v1.Problems{v1.NewProblem(m.Root.At, "", "read the schema of its CRD: %v", err)}
	}
	var w walker
	metadata := tree.Path{Key: "metadata"}
	w.walk(m.Root.Get("metadata"), reflect.TypeFor[metav1.ObjectMeta](), &metadata)
	w.checkField(m.Root.Get("metadata"), &metadata, "name", names.IsDNS1123Subdomain)
	duplicates := v.lists.duplicates(m.Root)
	w.problems.Merge(duplicates)

	object, _ := tree.Value(m.Root).(map[string]any)
	if v.ownStatus {
		delete(object, "status")
	}
	var errs field.ErrorList
	unknown := pruning.PruneWithOptions(object, v.schema, true,
		structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	for _, path := range unknown[:min(len(unknown), maxProblems)] {
		errs = append(errs, &field.Error{
			Type: field.ErrorTypeForbidden, Field: path, Detail: "unknown field" + v.suggest(path),
		})
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object, v.schema)
	defaulting.Default(object, v.schema)
	if err := v.patterns.check(v.patterns.root, object); err != nil {
		return nil, v1.Problems{v1.NewProblem(m.Root.At, "", "a pattern of its CRD: %v", err)}
	}
	ctx := context.Background()
	invalid := slices.Concat(
		validation.ValidateCustomResource(nil, object, v.validator),
		objectmeta.Validate(ctx, nil, object, v.schema, false),
	)
	// The API server's check names neither the key nor the first entry, but it finds entries that only defaults make
	// equal.
	if duplicates == nil {
		invalid = append(invalid, listtype.ValidateListSetsAndMaps(nil, v.schema, object)...)
	}
	if v.rules != nil && !slices.ContainsFunc(invalid, blocksRules) && *budget >= 0 {
		broken, left := v.rules.Validate(ctx, nil, v.schema, object, nil, *budget)
		if left >= 0 {
			invalid = append(invalid, broken...)
			*budget = left
		} else {
			*budget = -1
			w.problems.Add(m.Root.At, "", "the CEL rules of its CRD exceed the limit on their cost")
		}
	}
	return object, append(w.problems, explain(m.Root, append(errs, invalid...))...)
}

// blocksRules reports whether the API server skips the CEL rules after this error.
func blocksRules(err *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany,
		field.ErrorTypeTypeInvalid,
	}, err.Type)
}

func (v *version) suggest(path string) string {
	steps := strings.Split(path, ".")
	s := v.schema
	for _, step := range steps[:len(steps)-1] {
		name, _, _ := strings.Cut(step, "[")
		inner := s.Properties[name]
		s = &inner
		for s.Items != nil {
			s = s.Items
		}
	}
	return problem.Suggest(steps[len(steps)-1], slices.Collect(maps.Keys(s.Properties)))
}

// explain converts the API server's errors to problems with lines, and masks the secrets in them.
func explain(root *v1.Node, errs field.ErrorList) (problems v1.Problems) {
	// They come in random order.
	slices.SortStableFunc(errs, func(a, b *field.Error) int { return cmp.Compare(a.Field, b.Field) })
	for _, err := range errs[:min(len(errs), maxProblems)] {
		path := strings.TrimPrefix(err.Field, "<nil>")
		node, reached, hidden := follow(root, path)
		if hidden && !node.Scalar() {
			problems.Add(node.At, reached, "%s is not valid; the reason is not shown, because it came from a secret",
				cmp.Or(reached, "the object"))
			continue
		}
		shown := *err
		if hidden || !node.Scalar() {
			shown.BadValue = field.OmitValueType{}
		}
		message := strings.TrimPrefix(shown.ErrorBody(), "Forbidden: ")
		for _, inner := range root.Walk() {
			if inner.Secret && inner.Text != "" {
				quoted := strconv.Quote(inner.Text)
				message = strings.NewReplacer(inner.Text, "(hidden)", quoted[1:len(quoted)-1],
					"(hidden)").Replace(message)
			}
		}
		problems.Add(node.At, path, "%s", strings.TrimPrefix(path+": "+message, ": "))
	}
	return problems
}

// follow walks a path such as spec.ports[0].name as far as it leads, or until it meets a secret.
func follow(node *v1.Node, path string) (deepest *v1.Node, reached string, hidden bool) {
	rest := path
	for !node.Secret {
		next := -1
		var after string
		for i, item := range node.Items {
			step := item.Key
			if node.Kind == v1.ListNode {
				step = strconv.Itoa(i)
			}
			tail, ok := strings.CutPrefix(strings.TrimLeft(rest, ".[]"), step)
			if ok && (tail == "" || strings.ContainsRune(".[]", rune(tail[0]))) {
				next = i
				after = strings.TrimPrefix(tail, "]")
			}
		}
		if next < 0 {
			break
		}
		node = node.Items[next]
		rest = after
	}
	return node, path[:len(path)-len(rest)], node.Secret
}

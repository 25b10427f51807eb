package render

import (
	"encoding/json"
	"reflect"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// fill gives a value of any type something other than its zero value.
func fill(t *testing.T, value reflect.Value) {
	t.Helper()
	switch value.Kind() {
	case reflect.String:
		value.SetString("set")
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Int:
		value.SetInt(1)
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
	case reflect.Map:
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(reflect.ValueOf("key"), reflect.Zero(value.Type().Elem()))
	case reflect.Struct:
		fill(t, value.Field(0))
	default:
		t.Fatalf("cannot fill a %s", value.Type())
	}
}

func TestEveryFieldOfAClusterIsStoredAuditedAndDeclared(t *testing.T) {
	t.Parallel()
	for name, field := range tree.LayoutOf(reflect.TypeFor[v1.ClusterSpec]()).Fields {
		if name == "addons" { // Each add-on's own spec has the cluster's settings for it.
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			doc := &v1.ClusterDocument{Header: v1.KindCluster.Header("a", nil)}
			blank := newSpec(doc)
			fill(t, reflect.ValueOf(&doc.Spec).Elem().FieldByIndex(field.Index))
			spec := newSpec(doc)
			spec.Profile.Name = doc.Spec.Profile
			if name == "values" {
				spec.Answers = form.Answers{"size": {Value: tree.Text("large"), Origin: v1.OriginUser}}
			}
			doc.Spec.Values = spec.Answers.Written()

			text, err := json.Marshal(spec)
			if err != nil {
				t.Fatal(err)
			}
			var stored Spec
			if err := json.Unmarshal(text, &stored); err != nil {
				t.Fatal(err)
			}
			if !document.Same(stored.Document(), doc) {
				t.Errorf("the document does not come back from %s", text)
			}
			if document.Same(stored.Settings(), blank.Settings()) {
				t.Error("Settings leaves it out")
			}
			if declareSpecs(&blank, &stored, nil) == nil {
				t.Error("a plan does not declare it")
			}
		})
	}
}

func TestAStoredSpecKeepsItsJSON(t *testing.T) {
	t.Parallel()
	const stored = `{"name":"a","labels":{"env":"dev"},"template":{"name":"edge","version":2},"title":"A","approval":"manual",
		"profile":{"name":"small"},"groups":[{"name":"g","body":"b"}],"patches":[{"patch":"p"}],"kubernetes":"1.34.0","renderedFor":"v1.34.0"}`
	var spec Spec
	if err := json.Unmarshal([]byte(stored), &spec); err != nil {
		t.Fatal(err)
	}
	if !document.Same(spec, json.RawMessage(stored)) {
		text, _ := json.Marshal(spec)
		t.Errorf("it is stored again as %s", text)
	}
	const settings = `{"labels.env":"dev","template":{"name":"edge","version":2},"title":"A","approval":"manual",
		"profile":"small","groups":[{"name":"g","body":"b"}],"patches":[{"patch":"p"}],"kubernetesVersion":"1.34.0"}`
	if !document.Same(spec.Settings(), json.RawMessage(settings)) {
		t.Errorf("its settings are %v", spec.Settings())
	}
}

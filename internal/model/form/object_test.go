package form_test

import (
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

func objectForm(t *testing.T, compile func(string, []v1.FormField) (*form.Schema, v1.Problems), fields string) (*form.Schema, v1.Problems) {
	t.Helper()
	var spec struct {
		Fields []v1.FormField `json:"fields"`
	}
	if problems := tree.Decode(objectValues(t, "fields: ["+fields+"]"), &spec); problems != nil {
		t.Fatal(problems)
	}
	return compile("t v1", spec.Fields)
}

func objectValues(t *testing.T, text string) *v1.Node {
	t.Helper()
	nodes, problems := document.Parse("a.yaml", []byte("{"+text+"}"))
	if problems != nil {
		t.Fatal(problems)
	}
	return nodes[0]
}

func TestAnObjectIsReadWithinItsLimits(t *testing.T) {
	t.Parallel()
	schema, _ := objectForm(t, form.Parameters, "{key: o, type: object, default: {d: 1}}")
	nested := func(depth int) string { return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) }
	sized := func(bytes int) string { return `{"a":"` + strings.Repeat("x", bytes-len(`{"a":""}`)) + `"}` }
	for written, want := range map[string]string{
		"null":                                `{"d":1}`,
		"{}":                                  `{}`,
		"{b: TRUE, a: 1e3, c: 007, d: [~]}":   `{"a":1000,"b":true,"c":"007","d":[null]}`,
		"{keep: false}":                       `{"keep":false}`,
		"{secretKeyRef: {name: s}, on: true}": `{"on":true,"secretKeyRef":{"name":"s"}}`,
		"{secretKeyRef: {name: s}, value: x}": "only for fields with format: password",
		"{secret: true, value: x}":            "only for fields with format: password",
		"[a]":                                 "must be a map",
		nested(form.MaxObjectDepth):           nested(form.MaxObjectDepth),
		nested(form.MaxObjectDepth + 1):       "exceeds the limit of 32 levels",
		sized(form.MaxObjectBytes):            sized(form.MaxObjectBytes),
		sized(form.MaxObjectBytes + 1):        "exceeds the limit of 256 KiB",
	} {
		answers, problems := schema.Fill(form.Input{Values: objectValues(t, "o: "+written)})
		if got := strings.Join(answers["o"].Texts(), "") + problems.Error(); !strings.Contains(got, want) {
			t.Errorf("%.80s: got %.200s, want %.80s", written, got, want)
		}
	}
}

func TestAnImmutableObjectKeepsEveryValue(t *testing.T) {
	t.Parallel()
	schema, _ := objectForm(t, form.Parameters, "{key: o, type: object, immutable: true}")
	prior, _ := schema.Fill(form.Input{Values: objectValues(t, "o: {a: 1, b: {c: 2}}")})
	for written, refused := range map[string]bool{"{b: {c: 2}, a: 1.0}": false, "{a: 1, b: {c: 3}}": true, `{a: "1", b: {c: 2}}`: true} {
		in := form.Input{Values: objectValues(t, "o: "+written), Prior: prior}
		answers, problems := schema.Fill(in)
		if got := schema.CheckImmutable(in, answers, problems); got.Failed() != refused {
			t.Errorf("%s: got %v", written, got)
		}
	}
}

func TestAnObjectRefusesWhatOnlyAScalarCanHave(t *testing.T) {
	t.Parallel()
	for fields, want := range map[string]string{
		"{key: o, type: object, enum: [a]}":                            "an object has no enum, select or catalog",
		"{key: o, type: object, minItems: 1, maxItems: 2}":             "an object cannot be a list",
		"{key: o, type: object, unique: true}":                         "an object cannot be unique",
		"{key: o, type: object, format: password}":                     "format applies only to a field with type: string",
		"{key: o, type: object, default: text}":                        "default of o: must be a map",
		"{key: o, type: object}, {key: a, type: string, when: {o: x}}": "when cannot depend on o",
	} {
		if _, problems := objectForm(t, form.Parameters, fields); !strings.Contains(problems.Error(), want) {
			t.Errorf("%s: got %v, want %s", fields, problems, want)
		}
	}
	if _, problems := objectForm(t, form.Fields, "{key: o, type: object}"); !strings.Contains(problems.Error(), "a record cannot hold an object") {
		t.Errorf("a catalog: got %v", problems)
	}
}

func TestAChangeToOrFromAnObjectBreaks(t *testing.T) {
	t.Parallel()
	object, _ := objectForm(t, form.Parameters, "{key: o, type: object}")
	text, _ := objectForm(t, form.Parameters, "{key: o, type: string}")
	got := strings.Join(append(append(object.Breaks(text, nil), text.Breaks(object, nil)...), object.Breaks(object, nil)...), "; ")
	if got != "o is now an object; o is no longer an object" {
		t.Error(got)
	}
}

package document_test

import (
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
)

func isHidden(body, helpers string) bool {
	spec := v1.TemplateSpec{Helpers: &v1.Body{Body: helpers}, Groups: make([]v1.Group, 1)}
	spec.Groups[0].Body.Body = body
	return document.Hider(func(string) string { return "hidden" }).Template(spec).Groups[0].Body.Body == "hidden"
}

func TestABodyIsHiddenHoweverItWritesTheKindSecret(t *testing.T) {
	t.Parallel()
	const other = "kind: ConfigMap\ndata: {}\n"
	for _, body := range []string{
		`kind: "Secret"`, `{kind: Secret}`, `{"kind":"Secret"}`, `{"kind": "Secr\u0065t"}`, "kind: \"Sec\\\n  ret\"",
		`"k\x69nd": "\x53ecret"`, "kind: !!binary U2VjcmV0", "a: &k {{ .k }}\nkind: *k", "? kind\n: {{ .k }}",
		"kind: # which\n  {{ .k }}", `kind: !!str {{ .k }}`, `{{ "kind" }}: {{ print "Sec" "ret" }}`, `kind: Sec{{/* */}}ret`,
		"{{ .key }}: {{ .k }}\nref:\n  kind: Role", "{ {{ .key }}: {{ .k }}, ref: {kind: Role} }",
		"  {{ toJson .object }}", other + "--- {{ toJson .object }}", "{{ .text | raw }}", `{{ include "object" . }}`,
		"{{ $o := toYaml .object }}\n{{ $o }}", "{{\n  toYaml .object\n}}", "<<: {{ toJson .head }}\nstringData: {a: b}",
		"kind: List\nitems:\n- {{ toJson .object }}", other + "b: {{ raw .text }}", "  {{- toYaml .object | nindent 2 }}",
		"{{ if .a }}\nkind: ConfigMap\n{{ else }}\n{{ .key }}: {{ .k }}\n{{ end }}", other + `object: {kind: "Secr\u0065t"}`,
		other + `b: {{ include "more" . }}`,
	} {
		if !isHidden(body, "{{ define \"more\" }}1\n---\n{{ .key }}: {{ .k }}{{ end }}") {
			t.Errorf("%q is shown", body)
		}
	}
}

func TestABodyOfOtherKindsIsShown(t *testing.T) {
	t.Parallel()
	for _, body := range []string{
		`{apiVersion: v1, kind: ConfigMap, data: {a: "{{ .a }}", b: c}}`, "{\n \"kind\": \"Role\",\n \"rules\": []\n}",
		"# Roles\n{{- range .roles }}\n---\nkind: Role # each\nrules:\n- verbs: {{ toJson .verbs }}\n{{- end }}\n",
		"{{ $a := .a }}\nkind: 'Pod'\nmetadata:\n  labels:\n{{ include \"labels\" . | indent 4 }}\n  a: {{ .raw }}",
		"{{ if .a }}\nkind: Deployment\n{{ else }}\nkind: DaemonSet\n{{ end }}\nspec:\n  {{- .extra | raw | nindent 2 }}",
	} {
		if isHidden(body, `{{ define "labels" }}a: b{{ end }}`) {
			t.Errorf("%q is hidden", body)
		}
	}
}

func TestAPatchIsHiddenUnlessItsKindIsPlainlyAnother(t *testing.T) {
	t.Parallel()
	for patch, want := range map[string]bool{
		`{"kind": "Secr\u0065t"}`: true, "kind: !!binary U2VjcmV0": true, `"k\x69nd": "\x53ecret"`: true,
		"kind: Deployment\n$patch: delete": false,
	} {
		if got := document.PatchMayHoldSecret((v1.Patch{Patch: patch})); got != want {
			t.Errorf("%q: got %v", patch, got)
		}
	}
}

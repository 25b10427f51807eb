package chart_test

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/slipway-fleet/slipway/internal/crypto/generate"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
)

const secretHead = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"

// rangeShapes print a random value for each user. In the objects' JSON, it is the first run of 12 letters or digits after the name.
var rangeShapes = map[string]string{
	"an object each":     "{{ range .Values.users }}\n---\napiVersion: v1\nkind: Secret\nmetadata: {name: {{ . }}}\nstringData: {v: {{ randAlpha 12 }}}\n{{ end }}",
	"drawn before it":    "{{ range .Values.users }}{{ $p := randAlpha 12 }}\n---\napiVersion: v1\nkind: Secret\nmetadata: {name: {{ . }}}\nstringData: {v: {{ sha256sum $p | quote }}}\n{{ end }}",
	"a key each":         secretHead + "stringData:{{ range .Values.users }}\n  {{ . }}: {{ randAlpha 12 | upper }}{{ end }}",
	"a named item each":  printing("{{ range .Values.users }}\n- {name: {{ . }}, v: {{ randAlpha 12 }}}{{ end }}")["templates/w.yaml"],
	"an item each":       printing("{{ range .Values.users }}\n- {login: {{ . }}, v: {{ randAlpha 12 }}}{{ end }}")["templates/w.yaml"],
	"a line each":        `{{ define "f" }}{{ range .Values.users }}{{ . }}={{ randAlpha 12 }}{{ "\n" }}{{ end }}{{ end }}` + secretHead + `data: {f: {{ include "f" . | b64enc }}}`,
	"a block each":       secretHead + "stringData:\n  f: |\n    users:{{ range .Values.users }}\n    - login: {{ . }}\n      role: ro\n      word: {{ randAlpha 12 }}{{ end }}",
	"a certificate each": "{{ range .Values.users }}\n---\napiVersion: v1\nkind: Secret\nmetadata: {name: {{ . }}}\nstringData: {v: {{ (genCA \"ca\" 9).Key | sha1sum | quote }}}\n{{ end }}",
}

var userValue = regexp.MustCompile(`(?s)\b(user-\w)\b.*?(\w{12,})`)

func usersFleet(shape, users string) fleet {
	return fleet{
		chart: files{"templates/s.yaml": shape}, values: `users: {{ splitList "," .text | toJson }}`,
		clusters: map[string]string{"a": `values: {text: "user-` + strings.Join(strings.Split(users, ""), ",user-") + `"}`},
	}
}

func valuesByUser(t *testing.T, r result) map[string]string {
	t.Helper()
	r.object(t, "a")
	values := map[string]string{}
	for _, object := range revision.Objects(r.revisions["a"].Groups) {
		plain, _ := base64.StdEncoding.DecodeString(gjson.GetBytes(object.JSON, "data.f").Str)
		text := string(object.JSON)
		if len(plain) > 0 {
			text = string(plain)
		}
		for _, found := range userValue.FindAllStringSubmatch(text, -1) {
			values[found[1]] = found[2]
		}
	}
	return values
}

// withTemplates returns the stored state as a server has it, with the versions that its clusters run.
func (r result) withTemplates(t *testing.T) render.Stored {
	t.Helper()
	stored := r.stored(t)
	stored.Templates, stored.ProfileStates = r.AsStored().Templates, r.AsStored().ProfileStates
	return stored
}

func TestRandomValuesInARangeStayWithTheirItems(t *testing.T) {
	for name, shape := range rangeShapes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var stored render.Stored
			had := map[string]string{}
			for _, users := range []string{"b", "ab", "cba", "ca", "dac", "dcab"} {
				r := usersFleet(shape, users).onServer(t, stored)
				values := valuesByUser(t, r)
				for user, value := range values {
					if had[user] != "" && had[user] != value || had[user] == "" && slices.Contains(slices.Collect(maps.Values(had)), value) {
						t.Fatalf("with the users %s, %s has %s; they had %v", users, user, value, had)
					}
				}
				if maps.Copy(had, values); len(values) != len(users) {
					t.Fatalf("with the users %s, got %v", users, values)
				}
				stored = r.stored(t)
			}
		})
	}
}

// The values are those that the seed gave before draws were recorded.
func TestASpecWithoutDrawsKeepsItsValuesWhenTheListChanges(t *testing.T) {
	shape := rangeShapes["an object each"]
	stored := usersFleet(shape, "ab").onServer(t, render.Stored{}).withTemplates(t)
	stored.Clusters["a"].Usage, stored.Clusters["a"].Generated["chart:app"].Parts["seed"] = nil, "a seed"
	same := usersFleet(shape, "ab").onServer(t, stored)
	if !same.Clusters[0].Spec.Same(stored.Clusters["a"]) {
		t.Error("recording the draws counts as a change")
	}
	for _, r := range []result{same, usersFleet(shape, "cba").onServer(t, stored)} {
		if got := valuesByUser(t, r); got["user-a"] != "BhNfducPzIMZ" || got["user-b"] != "jWnULcGGrwCk" {
			t.Errorf("got %v", got)
		}
	}
}

func TestOneValueOfAChartIsRotatedAlone(t *testing.T) {
	f := fleet{chart: printing(`
  {{- $ca := genCA "ca" 30 }}{{ $cert := genSignedCert "shop" nil nil 30 $ca }}
  password: {{ randAlphaNum 24 | quote }}
  other: {{ randAlphaNum 24 | quote }}
  ca: {{ quote $ca.Cert }}
  cert: {{ quote $cert.Cert }}`)}
	last := f.onServer(t, render.Stored{})
	rotate := func(keys ...string) result {
		return renderSet(t, f.set(t), last.stored(t), render.Environment{Generate: generate.Value, Rotate: map[string][]string{"a": keys}})
	}
	for key, want := range map[string]string{"w/cert": `["cert"]`, "w/ca": `["ca","cert"]`, "w/password": `["password"]`} {
		next := rotate("chart:app/" + key)
		var changed []string
		for _, field := range []string{"password", "other", "ca", "cert"} {
			if next.v(t, "a").Get(field).Str != last.v(t, "a").Get(field).Str {
				changed = append(changed, field)
			}
		}
		if got, _ := json.Marshal(changed); string(got) != want {
			t.Errorf("rotating %s changed %s, want %s", key, got, want)
		}
		if last = next; !rotate().revisions["a"].Equal(next.revisions["a"]) {
			t.Errorf("the render after rotating %s differs", key)
		}
	}
	expectPart(t, rotate("chart:app/w/crt").said, `did you mean "chart:app/w/cert"`)
}

func TestARotationChangesTheChecksumOfItsFile(t *testing.T) {
	f := fleet{chart: files{
		"templates/a.yaml": "{apiVersion: example.org/v1, kind: Widget, metadata: {name: a}, v: {{ include `app/templates/w.yaml` . | sha256sum | quote }}}",
	}.with(printing("{{ randAlpha 12 }}"))}
	first := f.onServer(t, render.Stored{})
	next := renderSet(t, f.set(t), first.stored(t), render.Environment{Generate: generate.Value, Rotate: map[string][]string{"a": {"chart:app/w/v"}}})
	if next.v(t, "a").Str == first.v(t, "a").Str {
		t.Error("the checksum is the same, so no pod would restart")
	}
}

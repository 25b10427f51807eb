package engine_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/sprig/v3"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

func check(t *testing.T, text string) (*engine.Checker, v1.Problems) {
	t.Helper()
	host := &engine.Type{Fields: map[string]*engine.Type{"address": {}}, Noun: "field", Owner: "catalog hosts"}
	checker := engine.NewChecker(&engine.Type{Noun: "parameter", Owner: "t v1", Fields: map[string]*engine.Type{
		"domain": {}, "master": host, "workers": {Item: host},
	}})
	body, problems := engine.Parse(source("body", text), nil)
	if problems != nil {
		t.Fatal(problems)
	}
	return checker, checker.Check(body)
}

func TestMistakesAreFoundWithoutRendering(t *testing.T) {
	const domain, address = `no parameter "domian" in t v1; did you mean "domain"?`, `no field "adress" in catalog hosts; did you mean "address"?`
	for body, want := range map[string]string{
		"{{ if false }}\n{{ .domian }}{{ end }}":                                "body:2: " + domain,
		`{{ with .master }}{{ else }}{{ .domian | default "x" }}{{ end }}`:      domain,
		`{{ $root := . }}{{ range .workers }}{{ $root.domian }}{{ end }}`:       domain,
		`{{ index . "domian" }}`:                                                domain,
		`{{ define "a" }}{{ .domian }}{{ end }}{{ include "a" . }}`:             domain,
		`{{ define "a" }}{{ .r.domian }}{{ end }}{{ template "a" dict "r" $ }}`: domain,
		`{{ .master.adress }}`:                                                  address,
		`{{ with .master }}{{ .adress }}{{ end }}`:                              address,
		`{{ range $i, $w := slice .workers 1 }}{{ $w.adress }}{{ end }}`:        address,
		`{{ (index .workers 0).adress }}`:                                       address,
		`{{ (.workers | first).adress }}`:                                       address,
		`{{ range .workers }}{{ .domain }}{{ end }}`:                            "did you mean $.domain?",
		`{{ (.master | default dict).adress }}`:                                 address,
		`{{ dig "adress" "" .master }}`:                                         address,
		`{{ range concat .workers .workers }}{{ .adress }}{{ end }}`:            address,
		`{{ .workers.address }}`:                                                "reads .address of a list",
		`{{ .domain.name }}`:                                                    "of a single value",
		`{{ include "lables" . }}{{ define "labels" }}{{ end }}`:                `did you mean "labels"?`,
		`{{ define "unused" }}{{ toYml . }}{{ end }}`:                           `no function "toYml"; did you mean "toYaml"?`,
		`{{ .domain | trunc }}`:                                                 "trunc takes 2 arguments, not 1",
		`{{ .domain "x" }}`:                                                     "is not a function",
	} {
		if _, problems := check(t, body); !strings.Contains(problems.Error(), want) {
			t.Errorf("%s:\n got %q\nwant %q", body, problems.Error(), want)
		}
	}
}

func TestTheCheckIsQuietWhereItCannotKnow(t *testing.T) {
	for _, body := range []string{
		`{{ $_ := set . "extra" 1 }}{{ .extra }}`,
		`{{ $_ := merge .master (dict "a" 1) }}{{ .master.a }}`,
		`{{ $x := .domain }}{{ if true }}{{ $x = .master }}{{ end }}{{ $x.address }}`,
		`{{ (fromYaml .domain).anything }}`,
		`{{ hasKey . "anything" }}`,
		`{{ define "a" }}{{ .anything }}{{ include "a" (dict "n" .) }}{{ end }}{{ include "a" (dict) }}`,
	} {
		if _, problems := check(t, body); problems != nil {
			t.Errorf("%s: %v", body, problems)
		}
	}
}

func TestUseOfParametersIsTracked(t *testing.T) {
	for body, want := range map[string]bool{
		`{{ .master.address }}`: false, `{{ define "a" }}{{ .domain }}{{ end }}`: false,
		`{{ define "a" }}{{ .domain }}{{ end }}{{ include "a" $ }}`: true, `{{ get . "domain" }}`: true, `{{ toJson . }}`: true,
	} {
		if checker, _ := check(t, body); checker.MayRead("domain") != want {
			t.Errorf("%s: want %v", body, want)
		}
	}
}

func TestWhatCouldDifferBetweenRendersIsRefused(t *testing.T) {
	varying := strings.Fields(`env expandenv getHostByName now ago date dateInZone toDate mustToDate htmlDate unixEpoch durationRound osBase
		randAlphaNum randAlpha randAscii randNumeric randInt randBytes shuffle uuidv4 bcrypt htpasswd encryptAES
		genPrivateKey genCA genCAWithKey genSelfSignedCert genSignedCert lookup`)
	hermetic := sprig.HermeticTxtFuncMap()
	for name := range sprig.TxtFuncMap() {
		if hermetic[name] == nil {
			varying = append(varying, name)
		}
	}
	for _, name := range varying {
		_, problems := check(t, `{{ if false }}{{ `+name+` "x" }}{{ end }}`)
		if got := problems.Error(); !strings.Contains(got, name) || !strings.Contains(got, "under generated") || slices.Contains(engine.Functions(), name) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

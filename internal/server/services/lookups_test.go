package services_test

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/generate"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/chart"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// database keeps the passwords that it finds, draws those that it does not, and refuses to draw one in an upgrade.
const database = `
{{- $found := (lookup "v1" "Secret" .Release.Namespace "db").data }}
{{- if and .Release.IsUpgrade (not $found) }}{{ fail "give the current passwords" }}{{ end }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  admin: {{ if $found }}{{ $found.admin }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}
  user: {{ if $found }}{{ $found.user }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}
  given: {{ if $found }}{{ $found.given }}{{ else }}{{ .Values.pw | b64enc }}{{ end }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: shown}, data: {v: "{{ .Values.v }} {{ .Release.IsUpgrade }}"}}
`

func (l *liveCluster) passwords() string {
	return l.secret("db", "admin") + "|" + l.secret("db", "user") + "|" + l.secret("db", "given")
}

func (l *liveCluster) installWithHelm() {
	l.putSecret("db", "admin", "helm-admin", "user", "helm-user", "given", "helm-given")
}

func rotating(keys ...string) v1.Change { return v1.Change{Rotate: map[string][]string{"a": keys}} }

func TestAChartThatHelmInstalledKeepsItsPasswordsThroughAnUpgradeAndItsUndo(t *testing.T) {
	l := newLiveCluster(t)
	l.installWithHelm()
	keeps := func(shows string) {
		t.Helper()
		l.shows([]any{l.passwords(), l.shownValue()}, "[helm-admin|helm-user|helm-given "+shows+"]")
	}

	l.hides(l.ship(withGroups("t", 2, chartGroup(database)), onTemplate(2, "")), "helm-admin")
	keeps("first true")
	upgrade := l.ship(onTemplate(2, "v: second"))
	keeps("second true")
	l.carryOut(v1.Change{Undo: upgrade.ID})
	keeps("first true")
	l.shows(l.check(onTemplate(2, "")).Empty(), "true")
}

func TestAChartIsAnUpgradeOnlyOnceItsValuesChange(t *testing.T) {
	l := newLiveCluster(t)
	l.ship(withGroups("t", 2, chartGroup(database)), onTemplate(2, ""))
	passwords := l.passwords()
	l.shows(l.shownValue(), "first false")

	l.ship(withGroups("t", 3, chartGroup(database), `{name: more, body: "{apiVersion: v1, kind: ConfigMap, metadata: {name: more}}"}`), onTemplate(3, ""))
	l.shows(l.shownValue(), "first false")
	l.ship(onTemplate(3, "v: second"))
	l.shows([]any{l.shownValue(), l.passwords() == passwords}, "[second true true]")
}

func TestAChartThatLooksUpItsOwnObjectsSettles(t *testing.T) {
	for name, test := range map[string]struct{ text, first, second string }{
		"a counter":          {shown(`add1 (dig "data" "v" "0" (lookup "v1" "ConfigMap" "db" "shown"))`), "1", "2"},
		"a resource version": {shown(`dig "metadata" "resourceVersion" "none" (lookup "v1" "ConfigMap" "db" "shown")`), "none", "2"},
		"a list":             {shown(`len (lookup "v1" "ConfigMap" "db" "").items`), "0", "1"},
		"only if it is not there": {
			`{{ if not (lookup "v1" "ConfigMap" "db" "shown") }}` + shown(`"made"`) + `{{ end }}`, "made", "made",
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLiveCluster(t)
			l.ship(withGroups("t", 2, chartGroup(test.text)), onTemplate(2, ""))
			l.shows(l.shownValue(), test.first)
			l.ship(onTemplate(2, "v: second"))
			l.shows(l.shownValue(), test.second)
		})
	}
}

func TestALookupFollowsTheClusterAndItsLastAnswerStandsOffline(t *testing.T) {
	l := newLiveCluster(t)
	l.put("ConfigMap", "db", "pointer", map[string]any{"data": map[string]string{"to": "settings"}})
	l.put("ConfigMap", "db", "settings", map[string]any{"data": map[string]string{"zone": "north"}})
	text := `{{ $to := dig "data" "to" "none" (lookup "v1" "ConfigMap" "db" "pointer") }}` +
		shown(`print .Values.v " " (dig "data" "zone" "none" (lookup "v1" "ConfigMap" "db" $to))`)
	l.ship(withGroups("t", 2, chartGroup(text)), onTemplate(2, ""))
	l.shows(l.shownValue(), "first north")

	l.put("ConfigMap", "db", "settings", map[string]any{"data": map[string]string{"zone": "south"}})
	l.mentions(l.ship(onTemplate(2, "")).Notices, "in db: the cluster has other answers for ConfigMap db/settings")
	l.shows(l.shownValue(), "first south")

	l.goOffline()
	l.shows(l.check(onTemplate(2, "")).Empty(), "true")
	p := l.check(onTemplate(2, "v: second"))
	l.mentions(p.Groups, "second south")
	l.mentions(p.Notices, "lookup has only the answers that are recorded, since its agent is offline")
}

func TestWithNoAgentOrAnOldOneLookupsFindNothingAndThePlanSaysSo(t *testing.T) {
	l := unjoinedCluster(t, withGroups("t", 1, chartGroup(database)))
	p := l.check(onTemplate(1, "v: second"))
	l.mentions(p.Groups, "second false")
	l.mentions(p.Notices, "in db: lookup finds nothing, since no agent has called")

	l.join(v1.LevelAddons)
	p = l.check(onTemplate(1, "v: second"))
	l.mentions(p.Groups, "second false")
	l.mentions(p.Notices, "in db: lookup finds nothing, since its agent is too old")
	l.shows(l.asked, "[]")
}

func TestAPlanAfterTheAgentHasJoinedFindsWhatHelmHasInstalled(t *testing.T) {
	l := unjoinedCluster(t, withGroups("t", 1, chartGroup(database)))
	l.join(v1.AgentLevel)
	l.installWithHelm() // The agent waits for the takeover, and has not written to it.
	l.ship(onTemplate(1, ""))
	l.shows(l.passwords(), "helm-admin|helm-user|helm-given")
}

func TestAPlanOnlyTokenGetsOnlyRecordedAnswers(t *testing.T) {
	l := newLiveCluster(t)
	reading := func(name string) string {
		return shown(`dig "data" "zone" "none" (lookup "v1" "ConfigMap" "db" "` + name + `")`)
	}
	l.put("ConfigMap", "db", "known", map[string]any{"data": map[string]string{"zone": "north"}})
	l.put("ConfigMap", "db", "other", map[string]any{"data": map[string]string{"zone": "private"}})
	l.ship(withGroups("t", 2, chartGroup(reading("known"))), onTemplate(2, ""))
	l.put("ConfigMap", "db", "known", map[string]any{"data": map[string]string{"zone": "private"}})

	l.asked = nil
	l.ctx = l.by("ci", true, v1.RoleAdmin).ctx
	l.shows(l.check(onTemplate(2, "")).Empty(), "true")
	p := l.check(withGroups("t", 3, chartGroup(reading("other"))), onTemplate(3, ""))
	l.hides(p, "private")
	l.mentions(p.Notices, "lookup finds nothing, since a plan-only token asks no agent")
	l.shows(l.asked, "[]")
}

func TestALookupOutsideTheChartsNamespaceMustBeDeclaredAndIsARisk(t *testing.T) {
	for name, test := range map[string]struct{ lookup, rule, risk string }{
		"another namespace": {`"v1" "ConfigMap" "kube-public" "info"`, `{kind: ConfigMap, namespace: "kube-public", name: "info"}`, "ConfigMap info in namespace kube-public"},
		"all namespaces":    {`"v1" "ConfigMap" "" ""`, `{kind: ConfigMap, namespace: "*"}`, "every ConfigMap in all namespaces"},
		"no namespace":      {`"v1" "Node" "db" "info"`, `{kind: Node, name: "info"}`, "Node info"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLiveCluster(t)
			l.put("ConfigMap", "kube-public", "info", map[string]any{"note": "outside"})
			l.put("Node", "", "info", map[string]any{"note": "outside"})
			text := shown(`lookup ` + test.lookup + ` | toJson | contains "outside"`)

			p := l.ship(withGroups("t", 2, chartGroup(text)), onTemplate(2, ""))
			l.shows([]any{l.shownValue(), l.asked}, "[false []]")
			l.mentions(p.Notices, asJSON("add " + test.rule + " to the chart's lookups")[1:])

			p = l.ship(withGroups("t", 3, chartGroup(text, "lookups: ["+test.rule+"]")), onTemplate(3, ""))
			risk := p.Review.Section(v1.SectionLookups).Entries[0]
			l.shows([]any{l.shownValue(), risk.Severe, risk.Subject}, "[true true the chart of db may read "+test.risk+"]")
		})
	}
}

func TestTheChartsNamespaceOpensNoCustomKindThatHasNone(t *testing.T) {
	l := newLiveCluster(t)
	l.put("Vault", "", "main", map[string]any{"note": "outside"})
	l.ship(withGroups("t", 2, chartGroup(shown(`lookup "v1" "Vault" "db" "main" | toJson`))), onTemplate(2, ""))
	l.shows(l.shownValue(), "{}")
}

func TestWhatComesFromAFoundSecretStaysMasked(t *testing.T) {
	const found = `(lookup "v1" "Secret" "db" "token").data.token | b64dec`
	for name, text := range map[string]string{
		"decoded":       shown(`print "url=" (` + found + `)`),
		"in an error":   `{{ fail (` + found + `) }}`,
		"in a question": shown(`lookup "v1" "ConfigMap" (` + found + `) "x" | len`),
	} {
		t.Run(name, func(t *testing.T) {
			l := newLiveCluster(t)
			l.putSecret("token", "token", "hunter2")
			p := l.check(withGroups("t", 2, chartGroup(`{{ if lookup "v1" "Secret" "db" "token" }}`+text+`{{ end }}`)), onTemplate(2, ""))
			if len(p.Groups)+len(p.Blocked) == 0 {
				t.Fatalf("the Secret was not found: %s", asJSON(p))
			}
			l.hides(p, "hunter2")
		})
	}
}

func TestARotationWinsOverALookupAndChangesNothingElse(t *testing.T) {
	for _, origin := range []string{"taken over", "installed and upgraded"} {
		for key, want := range map[string]string{"chart:db/a/user": "1", "chart:db": "01", "pw": "2"} {
			t.Run(origin+" "+key, func(t *testing.T) {
				l := newLiveCluster(t)
				if origin == "taken over" {
					l.installWithHelm()
				}
				l.ship(withGroups("t", 2, chartGroup(database)), onTemplate(2, ""))
				l.ship(onTemplate(2, "v: second"))
				before := l.passwords()

				l.carryOut(rotating(key))
				rotated := l.passwords()
				l.shows([]any{changed(before, rotated), l.shownValue()}, "["+want+" second true]")
				l.shows(l.check(onTemplate(2, "v: second")).Empty(), "true")
				l.ship(onTemplate(2, "v: third"))
				l.shows(l.passwords(), rotated)
			})
		}
	}
}

func TestAnUpgradeKeepsARotationThatTheAgentHasNotAppliedYet(t *testing.T) {
	l := newLiveCluster(t)
	l.ship(withGroups("t", 2, chartGroup(database)), onTemplate(2, ""))
	before := l.passwords()
	l.start(rotating("chart:db/a/user"))
	l.fetch("a")
	l.ship(onTemplate(2, "v: second"))
	l.shows(changed(before, l.passwords()), "1")
}

func TestAnUpgradeThatWaitsGetsARotationThatGoesAhead(t *testing.T) {
	l := newLiveCluster(t)
	l.ship(withGroups("t", 2, chartGroup(database)), onTemplate(2, ""))
	before := l.passwords()
	waiting := must(l.plan(change(v1.ThenStart, manual(onTemplate(2, "v: second")))))
	l.carryOut(rotating("chart:db/a/user"))
	rotated := l.passwords()

	l.approved(waiting)
	l.applyReleases()
	l.shows([]any{changed(before, rotated), l.passwords() == rotated, l.shownValue()}, "[1 true second true]")
	l.shows(l.check(manual(onTemplate(2, "v: second"))).Empty(), "true")
}

// certificates keeps the CA and the certificate that it finds, each in its own Secret.
const certificates = `
{{- $ca := "" }}
{{- with lookup "v1" "Secret" "db" "ca" }}{{ $ca = buildCustomCert .data.crt .data.key }}{{ else }}{{ $ca = genCA "ca" 300 }}{{ end }}
{{- $tls := genSignedCert "db" nil nil 30 $ca }}
{{- $found := (lookup "v1" "Secret" "db" "tls").data | default dict }}
{apiVersion: v1, kind: Secret, metadata: {name: ca}, data: {crt: {{ b64enc $ca.Cert }}, key: {{ b64enc $ca.Key }} } }
---
{apiVersion: v1, kind: Secret, metadata: {name: tls}, data: {crt: {{ $found.crt | default (b64enc $tls.Cert) }} } }
`

func makeCertificate(function string, args ...any) (made chart.Certificate) {
	parts := must(generate.Value(render.Request{Kind: "chart", Call: chart.Call{Function: function, Args: args}}))
	if err := json.Unmarshal([]byte(parts[render.PartValue]), &made); err != nil {
		panic(err)
	}
	return made
}

// compareCertificates tells whether a CA and a certificate are still the first ones, and whether the one has signed the other.
func compareCertificates(ca, tls string, firstCA, firstTLS chart.Certificate) string {
	parse := func(text string) *x509.Certificate {
		block, _ := pem.Decode([]byte(text))
		return must(x509.ParseCertificate(block.Bytes))
	}
	return fmt.Sprint(ca == firstCA.Cert, tls == firstTLS.Cert, parse(tls).CheckSignatureFrom(parse(ca)))
}

func TestACertificateWhoseCAHasNoKeyIsRenewedWithANewOneAfterApproval(t *testing.T) {
	const keyless = `{{ $ca := genCA "ca" 300 }}{{ $tls := genSignedCert "db" nil nil 30 $ca }}
{{- $found := (lookup "v1" "Secret" "db" "tls").data | default dict }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
data: {ca: {{ $found.ca | default (b64enc $ca.Cert) }}, crt: {{ $found.crt | default (b64enc $tls.Cert) }} }`
	l := newLiveCluster(t)
	ca := makeCertificate("genCA", "helm's", 300)
	tls := makeCertificate("genSignedCert", "db", []any{}, []any{}, 3, ca)
	l.putSecret("tls", "ca", ca.Cert, "crt", tls.Cert)
	state := func() string {
		l.applyReleases()
		return compareCertificates(l.secret("tls", "ca"), l.secret("tls", "crt"), ca, tls)
	}
	l.ship(withGroups("t", 2, chartGroup(keyless)), onTemplate(2, ""))

	l.mentions(must(l.plan(rotating("chart:db/a/tls"))).ApprovalReason, "it replaces the CA of chart:db/a/tls too")
	l.renewAfter(2*day + time.Hour)
	l.shows(state(), "true true <nil>")
	must(l.approve(l.status("a").OpenPlan))
	l.shows(state(), "false false <nil>")
}

func TestACertificateThatWasTakenOverIsRenewedInTimeByItsOwnCA(t *testing.T) {
	l := newLiveCluster(t)
	ca := makeCertificate("genCA", "helm's", 300)
	tls := makeCertificate("genSignedCert", "db", []any{}, []any{}, 3, ca)
	l.putSecret("ca", "crt", ca.Cert, "key", ca.Key)
	l.putSecret("tls", "crt", tls.Cert)
	state := func() string { return compareCertificates(l.secret("ca", "crt"), l.secret("tls", "crt"), ca, tls) }
	l.ship(withGroups("t", 2, chartGroup(certificates)), onTemplate(2, ""))
	l.shows(state(), "true true <nil>")

	l.renewAfter(2*day + time.Hour)
	l.applyReleases()
	l.shows(state(), "true false <nil>")
	l.shows(l.check(onTemplate(2, "")).Empty(), "true")

	l.carryOut(rotating("chart:db/a/ca"))
	l.shows(state(), "false false <nil>")
	l.ship(onTemplate(2, "v: second"))
	l.shows(state(), "false false <nil>")
}

func TestAChartFindsTheSecretOfAnEarlierGroupAsItIsDeclared(t *testing.T) {
	l := newLiveCluster(t)
	source := `{name: source, body: "{apiVersion: v1, kind: Secret, metadata: {name: source, namespace: db}, stringData: {pw: {{ .pw }} } }"}`
	copying := `{apiVersion: v1, kind: Secret, metadata: {name: copy}, data: {pw: "{{ dig "data" "pw" "" (lookup "v1" "Secret" "db" "source") }}"} }`
	l.ship(withGroups("t", 2, source, chartGroup(copying)), onTemplate(2, ""))
	first := l.secret("source", "pw")
	l.shows(l.secret("copy", "pw"), first)

	l.carryOut(rotating("pw"))
	l.shows([]any{l.secret("copy", "pw") == first, l.secret("copy", "pw") == l.secret("source", "pw")}, "[false true]")
}

func TestAPasswordThatAChartHasCopiedStaysWhenTheOriginalGoes(t *testing.T) {
	l := newLiveCluster(t)
	l.putSecret("old", "pw", "original")
	text := `{{ $found := lookup "v1" "Secret" "db" "new" | default (lookup "v1" "Secret" "db" "old") }}
{apiVersion: v1, kind: Secret, metadata: {name: new}, data: {pw: {{ if $found }}{{ $found.data.pw }}{{ else }}{{ randAlpha 9 | b64enc }}{{ end }} } }`
	l.ship(withGroups("t", 2, chartGroup(text)), onTemplate(2, ""))
	delete(l.objects, v1.ObjectID{Kind: "Secret", Namespace: "db", Name: "old"})
	l.ship(onTemplate(2, ""))
	l.shows(l.secret("new", "pw"), "original")
}

func TestAChartThatMovesToAnAddonKeepsWhatItWasTold(t *testing.T) {
	for origin, shows := range map[string]string{"taken over": "first true", "installed": "first false"} {
		t.Run(origin, func(t *testing.T) {
			l := newLiveCluster(t)
			if origin == "taken over" {
				l.installWithHelm()
			}
			l.ship(withGroups("t", 2, chartGroup(database)), onTemplate(2, ""))
			before := l.passwords()
			l.ship(withGroups("db", 1, chartGroup(database)), addon("db", 1), onTemplate(1, ""))
			l.shows([]any{l.passwords() == before, l.shownValue()}, "[true "+shows+"]")
		})
	}
}

func TestAnAddonThatComesBackHasThePasswordsThatItTookOver(t *testing.T) {
	l := newLiveCluster(t)
	l.installWithHelm()
	l.ship(withGroups("db", 1, chartGroup(database)), addon("db", 1))
	l.carryOut(removal("db"))
	l.shows(len(l.objects), "0")
	l.ship(addon("db", 1))
	l.shows(l.passwords(), "helm-admin|helm-user|helm-given")
}

// definition returns a group with the CRD of API group NAME.example.org.
func definition(name string, rest ...string) string {
	return fmt.Sprintf(`{name: %s, body: %q, %s}`, name, crdOf(name), append(rest, "")[0])
}

func crdOf(name string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.%[1]s.example.org},
 spec: {group: %[1]s.example.org, scope: Namespaced, names: {kind: Thing, plural: things},
 versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object} } }]} }`, name)
}

// served prints those of some API groups that the chart is told of.
func served(names string) string {
	return `{{ $served := list }}{{ range splitList " " "` + names + `" }}
{{- if $.Capabilities.APIVersions.Has (print . ".example.org/v1") }}{{ $served = append $served . }}{{ end }}{{ end }}` + shown("$served")
}

func TestAChartIsToldWhatTheClusterServesAndWhatIsReleasedBeforeIt(t *testing.T) {
	l := newLiveCluster(t)
	l.apis = []string{"live.example.org/v1"}
	l.applyReleases()
	db := chartGroup(served("live earlier awaited waiting later new"))
	db = db[:len(db)-1] + ", dependsOn: [awaited]}"
	l.ship(withGroups("t", 2, definition("earlier"), definition("waiting", "dependsOn: [db]"), db, definition("awaited"), definition("later")), onTemplate(2, ""))
	l.shows(l.shownValue(), "[live earlier awaited]")

	l.apis = []string{"new.example.org/v1"}
	l.applyReleases()
	l.ship(onTemplate(2, ""))
	l.shows(l.shownValue(), "[earlier awaited new]")
}

func TestAChartThatListsTheAPIsGetsThemAll(t *testing.T) {
	l := newLiveCluster(t)
	l.apis = []string{"live.example.org/v1"}
	l.applyReleases()
	text := `{{ $own := list }}{{ range .Capabilities.APIVersions }}{{ if contains "example" . }}{{ $own = append $own . }}{{ end }}{{ end }}` + shown("$own")
	l.ship(withGroups("t", 2, definition("a"), chartGroup(text)), onTemplate(2, ""))
	l.shows(l.shownValue(), "[a.example.org/v1 a.example.org/v1/Thing live.example.org/v1]")
}

func TestAChartKeepsACRDThatItInstallsOnlyWhereThatIsMissing(t *testing.T) {
	l := newLiveCluster(t)
	text := `{{ if not (.Capabilities.APIVersions.Has "own.example.org/v1") }}` + crdOf("own") + `{{ end }}` + shown(".Values.v")
	l.ship(withGroups("t", 2, chartGroup(text)), onTemplate(2, ""))
	l.ship(onTemplate(2, "v: second"))
	l.shows([]any{len(l.objects), l.shownValue()}, "[2 second]")
}

func TestAnAddonIsToldOfTheCRDsOfItsClusterAndOfWhatItDependsOn(t *testing.T) {
	l := unjoinedCluster(t, withGroups("t", 1, definition("host")))
	docs := []string{
		withGroups("db", 1, chartGroup(served("host near far other"))), addon("db", 1, "dependsOn: [near]"),
		withGroups("near", 1, definition("near")), addon("near", 1, "dependsOn: [x-far]"),
		withGroups("x-far", 1, definition("far")), addon("x-far", 1),
		withGroups("other", 1, definition("other")), addon("other", 1),
	}
	l.start(change(v1.ThenStart, docs...))
	l.shows(l.check(addon("db", 1, "dependsOn: [near]")).Empty(), "true")
	l.join(v1.AgentLevel)
	l.applyReleases()
	l.shows(l.shownValue(), "[host near far]")
}

func TestAChartThatWasReleasedUnobservedStaysAsItIsUntilItChanges(t *testing.T) {
	text := shown(`print .Values.v " " .Release.IsUpgrade " " (.Capabilities.APIVersions.Has "live.example.org/v1") " " (len (lookup "v1" "Secret" "db" "db"))`)
	l := unjoinedCluster(t, withGroups("t", 1, chartGroup(text)))
	l.ok(l.DB.Write(l.ctx, auth.GlobalAdmin, func(tx *db.Tx) error {
		stored := must(clusterdb.Get(tx, "a"))
		stored.Spec.Observed = nil
		return clusterdb.SaveUsage(tx, stored, stored.Spec.Usage)
	}))
	l.apis = []string{"live.example.org/v1"}
	l.join(v1.AgentLevel)
	l.installWithHelm()

	l.shows(l.check(onTemplate(1, "")).Empty(), "true")
	l.ship(withGroups("t", 2, chartGroup(text), definition("more")), onTemplate(2, ""))
	l.shows(l.shownValue(), "first false false 0")
	l.ship(onTemplate(2, "v: second"))
	l.shows(l.shownValue(), "second true true 4")
}

func TestARoleForSomeNamespacesLooksUpNothingElsewhere(t *testing.T) {
	l := newLiveCluster(t)
	l.ship(withGroups("db", 1), addon("db", 1))
	l.put("ConfigMap", "db", "private", map[string]any{"note": "outside"})
	text := `{apiVersion: v1, kind: ConfigMap, metadata: {name: copy, namespace: team}, data: {v: {{ lookup "v1" "ConfigMap" "db" "private" | toJson | quote }} } }`
	l.ctx = l.ownerOf("db", v1.RoleAuthor, "team").ctx
	p := l.check(withGroups("db", 2, chartGroup(text, `lookups: [{kind: ConfigMap, namespace: "*"}]`)), addon("db", 2))
	l.mentions(p.Notices, "lookup finds nothing, since the template was published with a role for other namespaces")
	l.shows(l.asked, "[]")
}

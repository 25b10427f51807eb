package operator_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway-fleet/slipway/internal/operator"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
	"github.com/slipway-fleet/slipway/test/lab"
)

// xrd defines a kind in the group NS.test, whose spec and status take anything.
func xrd(version, kind, more string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.crossplane.io/%s
kind: CompositeResourceDefinition
metadata: {name: %ss.NS.test}
spec:
  group: NS.test
  names: {kind: %s, plural: %[2]ss}
  %[4]s
  versions:
    - name: v1
      served: true
      referenceable: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {parts: {type: array, items: {type: string}}, text: {type: string, default: plain}}}
            status: {type: object, properties: {seen: {type: string}}}`, version, strings.ToLower(kind), kind, more)
}

// composition has a template, in which $xr is the XR, and then further steps.
func composition(name, kind, template string, functions ...string) string {
	steps := ""
	for _, function := range append(functions, "function-auto-ready") {
		steps += fmt.Sprintf("\n    - {step: %s, functionRef: {name: %[1]s}}", function)
	}
	return fmt.Sprintf(`
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: NS-%s, labels: {flavour: %[1]s}}
spec:
  compositeTypeRef: {apiVersion: NS.test/v1, kind: %s}
  pipeline:
    - step: make
      functionRef: {name: function-go-templating}
      input: {apiVersion: gotemplating.fn.crossplane.io/v1beta1, kind: GoTemplate, source: Inline, inline: {template: %q}}%s`,
		name, kind, "{{ $xr := .observed.composite.resource }}"+template, steps)
}

// resource is one document of a template.
func resource(name, apiVersion, kind, metadata, rest string) string {
	return fmt.Sprintf("\n---\napiVersion: %s\nkind: %s\nmetadata:\n  %s\n  annotations:\n    {{ setResourceNameAnnotation %s }}\n%s\n", apiVersion, kind, metadata, name, rest)
}

// parts makes a ConfigMap of each of an XR's parts.
func parts(mark string) string {
	return "{{ range $xr.spec.parts }}" + resource(".", "v1", "ConfigMap", "name: {{ $xr.metadata.name }}-{{ . }}", "data:\n  text: {{ $xr.spec.text }}\n  mark: "+mark) + "{{ end }}"
}

func app(name, spec string) string {
	return fmt.Sprintf("{apiVersion: NS.test/v1, kind: App, metadata: {name: %s, namespace: NS}, spec: {%s}}", name, spec)
}

func documents(all ...string) string { return strings.Join(all, "\n---\n") }

func TestAnXRKeepsItsResourcesAsComposed(t *testing.T) {
	w := newWorld(t).start()
	const xr, hostile = "apps.NS.test NS/a", `x\n---\nkind: Secret # {{ y }}`
	w.apply(documents(xrd("v2", "App", ""), composition("main", "App", parts("one")), app("a", "parts: [p, q]")))
	w.expect(xr, condition("Ready", "status"), "True")
	w.expect(xr, "spec.crossplane.resourceRefs.#.name", `["a-p","a-q"]`)
	w.expect("configmap NS/a-p", "[data.text,metadata.ownerReferences.0.name,metadata.ownerReferences.0.controller]", `["plain","a",true]`)

	w.patch("configmap NS/a-p", "{data: {text: drifted, theirs: kept}}")
	w.expect("configmap NS/a-p", "[data.text,data.theirs]", `["plain","kept"]`)
	w.delete("configmap NS/a-q")
	w.expect("configmap NS/a-q", "data.mark", "one")
	w.patch("configmap NS/a-q", "{metadata: {labels: null}}")
	w.expect("configmap NS/a-q", `metadata.labels.crossplane\.io/composite`, "a")

	w.apply(app("a", `parts: [p], text: "`+hostile+`"`))
	w.gone("configmap NS/a-q")
	w.expect("configmap NS/a-p", "data.text", strings.ReplaceAll(hostile, `\n`, "\n"))
	w.expect(xr, "spec.crossplane.resourceRefs.#.name", `["a-p"]`)

	w.apply(app("a", "parts: [p, s]"))
	w.expect("configmap NS/a-s", "data.mark", "one")
	w.patch(xr, "{spec: {parts: [p], crossplane: null}}") // As kubectl replace would.
	w.gone("configmap NS/a-s")

	w.patch(xr, `{metadata: {annotations: {crossplane.io/paused: "true"}}, spec: {parts: [r]}}`)
	w.expect(xr, condition("Synced", "reason"), "ReconcilePaused")
	w.expect("configmaps NS/", "items.#.metadata.name", `["a-p"]`)
	w.patch(xr, `{metadata: {annotations: null}}`)
	w.expect("configmaps NS/", "items.#.metadata.name", `["a-r"]`)

	w.patch("configmap NS/a-r", "{metadata: {finalizers: [example.org/provider]}}")
	w.delete(xr)
	w.expect(xr, condition("Ready", "reason"), "Deleting")
	w.patch("configmap NS/a-r", "{metadata: {finalizers: null}}")
	w.gone(xr)
	w.expect("configmaps NS/", "items.#", "0")
}

func TestNothingIsWrittenAtRestAndARestartMakesNothingNew(t *testing.T) {
	w := newWorld(t)
	var runs atomic.Int64
	w.config.Functions = map[string]compose.Function{"count": func(_ context.Context, r *compose.Request) (*compose.Response, error) {
		runs.Add(1)
		return &compose.Response{Desired: r.Desired}, nil
	}}
	unnamed := resource(`"s"`, "v1", "Secret", "", "stringData: {a: b}") + resource(`"c"`, "v1", "ConfigMap", "name: dice", "data: {rolled: {{ randAlpha 9 }} }")
	w.start().apply(documents(xrd("v2", "App", ""), composition("main", "App", unnamed, "count"), app("a", "")))
	w.expect("apps.NS.test NS/a", condition("Ready", "status"), "True")
	w.expect("compositions.apiextensions.crossplane.io NS-main", condition("Ready", "status"), "True")
	w.expect("compositeresourcedefinitions.apiextensions.crossplane.io apps.NS.test", "status.inUse", "true")

	// A reconcile starts only when the one before it has ended, with its writes.
	twice := func() {
		for range 2 {
			before := runs.Load()
			w.patch("configmap NS/dice", fmt.Sprintf("{metadata: {annotations: {touch: t%d}}}", before))
			w.await(func() string { return map[bool]string{true: "the XR is not composed again"}[runs.Load() == before] })
		}
	}
	twice()
	w.written()
	twice()
	if writes := w.written(); writes != nil {
		t.Errorf("it wrote %v", writes)
	}
	const identity = "items.#.metadata.[name,resourceVersion]"
	secrets := w.get("secrets NS/", identity)
	w.start()
	twice()
	w.expect("secrets NS/", identity, secrets)
}

func TestAFailingPipelineChangesNothing(t *testing.T) {
	w := newWorld(t).start()
	const xr = "apps.NS.test NS/a"
	template := parts("one") + `{{ if eq $xr.spec.text "bad" }}{{ fail "that text is not allowed" }}{{ end }}`
	w.apply(documents(xrd("v2", "App", ""), composition("main", "App", template), app("a", "parts: [p, q]")))
	w.expect(xr, condition("Ready", "status"), "True")
	before := w.get("configmaps NS/", "items")

	w.apply(app("a", "parts: [p, r], text: bad"))
	w.expect(xr, condition("Synced", "message"), "~step make: that text is not allowed")
	w.expect("events NS/", `items.#(type=="Warning").message`, "~that text is not allowed")
	w.expect(xr, "["+condition("Synced", "status")+","+condition("Ready", "status")+"]", `["False","True"]`)
	w.expect("configmaps NS/", "items", before)

	// If the API server refuses one resource, the others are applied, but none is deleted.
	w.apply(app("a", "parts: [p, NOT_A_NAME], text: other"))
	w.expect(xr, condition("Synced", "message"), "~resource NOT_A_NAME")
	w.expect("configmaps NS/", "items.#.[metadata.name,data.text]", `[["a-p","other"],["a-q","plain"]]`)

	w.apply(app("a", "parts: [p, r]"))
	w.expect(xr, condition("Synced", "status"), "True")
	w.expect("configmaps NS/", "items.#.metadata.name", `["a-p","a-r"]`)
}

func TestANamespacedXRStaysWithinWhatIsItsOwn(t *testing.T) {
	w := newWorld(t).start()
	template := parts("one") +
		`{{ if eq $xr.spec.text "away" }}` + resource(`"away"`, "v1", "ConfigMap", "name: away\n  namespace: NS-other", "") + "{{ end }}" +
		`{{ if eq $xr.spec.text "wide" }}` + resource(`"wide"`, "v1", "Namespace", "name: NS-wide", "") + "{{ end }}" +
		`{{ if eq $xr.spec.text "absent" }}` + resource(`"absent"`, "nobody.test/v1", "Thing", "name: thing", "") + "{{ end }}"
	w.apply(documents(xrd("v2", "App", ""), composition("main", "App", template),
		"{apiVersion: v1, kind: Namespace, metadata: {name: NS-other}}",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: taker-p, namespace: NS}, data: {text: theirs}}",
		app("away", "text: away"), app("wide", "text: wide, parts: [p]"), app("absent", "text: absent"), app("taker", "parts: [o, p]"),
		"{apiVersion: v1, kind: Secret, metadata: {name: left, namespace: NS, annotations: {crossplane.io/composition-resource-name: s}}}",
		app("restored", "crossplane: {resourceRefs: [{apiVersion: v1, kind: Secret, name: left}]}"),
		app("liar", "crossplane: {resourceRefs: [{apiVersion: v1, kind: ConfigMap, name: taker-p}]}")))

	w.expect("configmap NS/away", "metadata.name", "away")
	w.expect("events NS/", `items.#(involvedObject.name=="away").message`, "~stays in that of its XR")
	w.expect("apps.NS.test NS/wide", condition("Synced", "message"), "~Namespace is cluster-scoped")
	w.expect("apps.NS.test NS/absent", condition("Synced", "message"), "~does not serve Thing of nobody.test/v1")
	w.expect("apps.NS.test NS/taker", condition("Synced", "message"), "~ConfigMap NS/taker-p exists and is not owned by this App")
	w.expect("apps.NS.test NS/restored", condition("Synced", "message"), "~Secret NS/left, which an earlier XR has left")
	w.expect("apps.NS.test NS/liar", condition("Synced", "status"), "True")
	for _, name := range []string{"liar", "taker"} {
		w.delete("apps.NS.test NS/" + name)
		w.gone("apps.NS.test NS/" + name)
	}
	w.expect("configmaps NS/", "items.#.[metadata.name,data.text]", `[["away"],["taker-p","theirs"]]`)
	w.expect("configmaps NS-other/", "items.#", "0")
	w.gone("namespace NS-wide")
}

func TestOfXRsThatWantOneObjectTheFirstKeepsIt(t *testing.T) {
	w := newWorld(t).start()
	w.apply(documents(xrd("v2", "App", ""), app("a", ""), app("b", ""), app("c", ""), app("d", "")))
	w.expect("apps.NS.test NS/", "items.#."+condition("Synced", "status"), `["False","False","False","False"]`)
	w.apply(composition("main", "App", resource(`"r"`, "s.NS.test/v1", "Shared", "name: shared", "spec: {by: {{ $xr.metadata.name }} }")))
	w.apply(lab.OpenCRD("s.NS.test", "v1", "Shared", "shareds"))
	w.start().expect("apps.NS.test NS/", `items.#(status.conditions.#(message%"*not taken over*"))#|#`, "3")
	w.expect("shareds.s.NS.test NS/shared", "metadata.generation", "1")
}

func TestWhatATemplateReadsBackIsKeptAndStaysSecret(t *testing.T) {
	w := newWorld(t).start()
	template := "{{ range $xr.spec.parts }}" + resource(".", "v1", "Secret", "name: {{ . }}", `data: {p: {{ (getComposedResource $ .).data.p | default (randAlpha 12 | b64enc) }} }`) + `{{ end }}
{{- if eq $xr.spec.text "leak" }}` + resource(`"c"`, "v1", "ConfigMap", `name: c`+"\n  labels: {l: {{ (getComposedResource $ \"admin\").data.p | default \"\" }} !}", "") + "{{ end }}"
	w.apply(documents(xrd("v2", "App", ""), composition("main", "App", template), app("a", "parts: [admin]")))
	w.expect("apps.NS.test NS/a", condition("Ready", "status"), "True")
	admin := w.get("secret NS/admin", "data.p")
	w.apply(app("a", "parts: [admin, guest]"))
	if w.expect("secrets NS/", "items.#", "2"); w.get("secret NS/guest", "data.p") == admin {
		t.Error("two passwords are the same")
	}

	w.stop()
	w.patch("apps.NS.test NS/a", "{spec: {crossplane: null}}")
	w.patch("secret NS/admin", "{metadata: {annotations: null}}")
	w.start().apply(app("a", "parts: [admin], text: leak"))
	w.expect("apps.NS.test NS/a", condition("Synced", "message"), "~resource c: ")
	w.expect("secret NS/admin", "data.p", admin)
	if status := w.get("apps.NS.test NS/a", "status"); strings.Contains(status, admin) {
		t.Error(status)
	}
}

func TestAnXROutlivesAVersionOfItsProvider(t *testing.T) {
	w := newWorld(t).start()
	provider := lab.OpenCRD("p.NS.test", "v1", "Disk", "disks")
	w.apply(documents(provider+"    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}", xrd("v2", "App", ""),
		composition("main", "App", resource(`"d"`, "p.NS.test/v2", "Disk", "name: d", "")), app("a", "")))
	w.expect("apps.NS.test NS/a", condition("Synced", "status"), "True")
	w.apply(provider)
	w.delete("apps.NS.test NS/a")
	w.gone("apps.NS.test NS/a")
}

func TestXRsNestAndTurnReadyFromTheBottomUp(t *testing.T) {
	w := newWorld(t).start()
	disk := resource(`"disk"`, "provider.NS.test/v1", "Disk", "name: {{ $xr.metadata.name }}", "") +
		"---\napiVersion: NS.test/v1\nkind: App\nstatus: {seen: {{ (getComposedResource . \"disk\").status.id | default \"nothing\" }} }"
	w.apply(documents(lab.OpenCRD("provider.NS.test", "v1", "Disk", "disks"), xrd("v2", "App", ""), xrd("v2", "Site", "scope: Cluster"), xrd("v2", "Loop", ""),
		composition("app", "App", disk), composition("site", "Site", resource(`"app"`, "NS.test/v1", "App", "name: inner\n  namespace: NS", "spec: {}")),
		composition("loop", "Loop", resource(`"again"`, "NS.test/v1", "Loop", "name: {{ $xr.metadata.name }}o", "spec: {}")),
		"{apiVersion: NS.test/v1, kind: Site, metadata: {name: outer}, spec: {}}", "{apiVersion: NS.test/v1, kind: Loop, metadata: {name: l, namespace: NS}, spec: {}}"))
	w.expect("disks.provider.NS.test NS/inner", `metadata.labels.crossplane\.io/composite`, "outer")
	w.expect("sites.NS.test outer", condition("Ready", "message"), "Unready resources: app")
	w.patch("disks.provider.NS.test NS/inner", `status: {id: d-1, conditions: [{type: Ready, status: "True"}]}`)
	w.expect("sites.NS.test outer", condition("Ready", "status"), "True")
	w.expect("apps.NS.test NS/inner", "status.seen", "d-1")

	w.expect("loops.NS.test NS/loooooooooo", condition("Synced", "message"), "~limit of 10 levels")
	w.delete("loops.NS.test NS/l")
	w.delete("sites.NS.test outer")
	w.expect("loops.NS.test NS/", "items.#", "0")
	w.gone("sites.NS.test outer")
	w.gone("disks.provider.NS.test NS/inner")
}

func TestAnXRGetsTheCompositionAndRevisionThatItAsksFor(t *testing.T) {
	w := newWorld(t).start()
	const main = "compositions.apiextensions.crossplane.io NS-main"
	w.apply(documents(xrd("v2", "App", "defaultCompositionRef: {name: NS-main}"), composition("main", "App", parts("one")), composition("gold", "App", parts("gold")),
		app("plain", "parts: [p]"), app("manual", "parts: [p], crossplane: {compositionUpdatePolicy: Manual}"),
		app("named", "parts: [p], crossplane: {compositionRef: {name: NS-gold}}"), app("selects", "parts: [p], crossplane: {compositionSelector: {matchLabels: {flavour: gold}}}"),
		app("lost", "parts: [p], crossplane: {compositionSelector: {matchLabels: {flavour: tin}}}")))
	marks := func(manual, named, plain, selects string) {
		t.Helper()
		w.expect("configmaps NS/", "items.#.data.mark", fmt.Sprintf("[%q,%q,%q,%q]", manual, named, plain, selects))
	}
	marks("one", "gold", "one", "gold")
	w.expect("apps.NS.test NS/lost", condition("Synced", "message"), "~has the labels {flavour=tin}")
	first := w.get("apps.NS.test NS/manual", "spec.crossplane.compositionRevisionRef.name")

	w.apply(composition("main", "App", parts("two")))
	w.expect(main, "[status.observedGeneration,"+condition("Ready", "status")+"]", `[2,"True"]`)
	marks("one", "gold", "two", "gold")
	w.patch("apps.NS.test NS/manual", "{spec: {crossplane: {compositionRevisionRef: {name: "+w.get(main, "status.revision")+"}}}}")
	marks("two", "gold", "two", "gold")

	w.apply(composition("main", "App", `{{ fail "broken" }}`))
	w.expect(main, condition("Stalled", "message"), "this revision fails for XR NS/plain")
	w.apply(composition("main", "App", resource(`"r"`, "v1", "ConfigMap", "name: STILL_BROKEN", "")))
	w.expect("apps.NS.test NS/plain", condition("Synced", "message"), "~STILL_BROKEN")
	w.expect(main, "[status.observedGeneration,"+condition("Stalled", "status")+"]", `[4,"True"]`)
	w.apply(composition("main", "App", `{{ if }}`))
	w.expect(main, condition("Stalled", "reason"), "InvalidPipeline")
	marks("two", "gold", "two", "gold")

	w.apply(composition("main", "App", parts("one")))
	marks("two", "gold", "one", "gold")
	w.expect("compositionrevisions.apiextensions.crossplane.io "+first, "spec.revision", "6")
	w.expect(main, condition("Ready", "status"), "True")
}

func TestAClaimGetsAnXRAndItsConnectionSecret(t *testing.T) {
	w := newWorld(t).start()
	const claim = "databases.NS.test NS/db"
	template := resource(`"c"`, "v1", "ConfigMap", "name: settings\n  namespace: NS", "data: {text: {{ $xr.spec.text }} }") + `---
{apiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1, kind: CompositeConnectionDetails, data: {password: {{ b64enc $xr.spec.text }}, internal: eA==}}
---
{apiVersion: NS.test/v1, kind: XDatabase, status: {seen: {{ $xr.spec.claimRef.name }} }}`
	database := func(text string) string {
		return "{apiVersion: NS.test/v1, kind: Database, metadata: {name: db, namespace: NS}, spec: {text: " + text + ", writeConnectionSecretToRef: {name: db}}}"
	}
	w.apply(documents(xrd("v1", "XDatabase", "claimNames: {kind: Database, plural: databases}\n  connectionSecretKeys: [password]"), composition("main", "XDatabase", template), database("first")))
	w.expect(claim, "["+condition("Ready", "status")+",status.seen]", `["True","db"]`)
	w.expect(claim, "spec.compositionRevisionRef.name", "~NS-main-")
	w.apply(database("second"))
	w.expect("secret NS/db", "data", `{"password":"`+base64.StdEncoding.EncodeToString([]byte("second"))+`"}`)
	w.expect("configmap NS/settings", `[data.text,metadata.labels.crossplane\.io/claim-name]`, `["second","db"]`)

	w.apply("{apiVersion: NS.test/v1, kind: Database, metadata: {name: thief, namespace: NS}, spec: {resourceRef: " + w.get(claim, "spec.resourceRef") + "}}")
	w.expect("databases.NS.test NS/thief", condition("Synced", "message"), "~is not this claim's")
	w.refused(w.tryPatch(claim, "{spec: {resourceRef: {name: another}}}"), "it cannot change")
	w.delete("databases.NS.test NS/thief")
	w.delete(claim)
	w.expect("xdatabases.NS.test ", "items.#", "0")
	w.gone("configmap NS/settings")
	w.expect("secrets NS-operator/", "items.#", "0")
}

func TestAnXRDKeepsItsNamesAndOutlivesItsXRs(t *testing.T) {
	w := newWorld(t).start()
	const definition, crd = "compositeresourcedefinitions.apiextensions.crossplane.io apps.NS.test", "customresourcedefinitions.apiextensions.k8s.io apps.NS.test"
	w.apply(documents(xrd("v2", "App", ""), composition("main", "App", parts("one")), app("a", "parts: [p]")))
	w.expect(definition, "status.inUse", "true")
	w.expect(crd, "spec.versions.0.additionalPrinterColumns.#.name", `~"SYNCED","READY"`)
	for _, change := range []string{"names: {kind: Other}", "group: other.test", "scope: Cluster"} {
		w.refused(w.tryPatch(definition, "spec: {"+change+"}"), "it cannot change")
	}

	// An edit that the API server refuses stops no XR, even after a restart.
	w.apply(strings.Replace(xrd("v2", "App", ""), "type: array", "type: list", 1))
	w.expect(definition, condition("Stalled", "status"), "True")
	w.start().delete("configmap NS/a-p")
	w.expect("configmap NS/a-p", "data.mark", "one")

	// A second version becomes the referenceable one.
	second := strings.ReplaceAll(xrd("v2", "App", ""), "name: v1", "name: v2")
	_, first, _ := strings.Cut(strings.ReplaceAll(xrd("v2", "App", ""), "referenceable: true", "referenceable: false"), "versions:")
	w.apply(documents(second+first, strings.ReplaceAll(composition("main", "App", parts("two")), "NS.test/v1", "NS.test/v2")))
	w.expect("configmap NS/a-p", "[data.mark,metadata.ownerReferences.0.apiVersion]", `["two","NS.test/v2"]`)
	w.expect(crd, "spec.versions.#.[name,served,storage]", `[["v2",true,true],["v1",true,false]]`)

	w.await(func() string { // A new admission policy takes a moment to hold.
		if out, _ := w.plane.Kubectl(t.Context(), "delete", "xrd", w.own("apps.NS.test"), "--dry-run=server").CombinedOutput(); !strings.Contains(string(out), "still has XRs") {
			return string(out)
		}
		return ""
	})
	w.delete("apps.NS.test NS/a")
	w.expect(definition, "status.inUse", "false")
	w.delete(definition)
	w.gone(definition)
	w.gone(crd)

	w.apply(documents(lab.OpenCRD("NS.test", "v1", "Theirs", "theirss"), xrd("v2", "Theirs", "")))
	w.expect("compositeresourcedefinitions.apiextensions.crossplane.io theirss.NS.test", condition("Stalled", "message"), "~is not this XRD's")
}

func TestTheOperatorStandsBackWhereCrossplaneRuns(t *testing.T) {
	w := newWorld(t).start()
	w.apply(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: crossplane, namespace: NS}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: a-tenants-own}]}}`)
	defer w.delete("deployment NS/crossplane")
	w.start().stop()
	w.written()

	const crd = "customresourcedefinitions.apiextensions.k8s.io compositeresourcedefinitions.apiextensions.crossplane.io"
	w.patch(crd, "{metadata: {labels: {app.kubernetes.io/managed-by: null}}}")
	defer w.patch(crd, "{metadata: {labels: {app.kubernetes.io/managed-by: slipway}}}")
	w.refused(operator.Run(t.Context(), w.config), "Crossplane runs in this cluster, so Slipway's operator stands back")
	if writes := w.written(); writes != nil {
		t.Errorf("it wrote %v", writes)
	}
}

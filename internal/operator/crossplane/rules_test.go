package crossplane

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
)

func TestAnXRGetsItsRevisionInTheOrderOfPrecedence(t *testing.T) {
	t.Parallel()
	const byDefault, enforced = "defaultCompositionRef: {name: silver},", "enforcedCompositionRef: {name: silver},"
	const pinned = "compositionRevisionRef: {name: bronze-1}"
	for name, test := range map[string]struct{ xrd, settings, want string }{
		"the first by name, at its newest":   {"", "", "bronze-2"},
		"the XRD's default":                  {byDefault, "", "silver-1"},
		"a selector before the default":      {byDefault, "compositionSelector: {matchLabels: {flavour: gold}}", "gold-1"},
		"a reference before a selector":      {"", "compositionRef: {name: gold}, compositionSelector: {matchLabels: {flavour: silver}}", "gold-1"},
		"an enforced one before a reference": {enforced, "compositionRef: {name: gold}", "silver-1"},
		"a pinned revision":                  {"", pinned + ", compositionUpdatePolicy: Manual", "bronze-1"},
		"no pin without Manual":              {"", pinned, "bronze-2"},
		"a revision by its labels":           {"", "compositionRevisionSelector: {matchLabels: {channel: stable}}", "bronze-1"},
		"no pin round an enforced one":       {enforced, pinned + ", compositionUpdatePolicy: Manual", "no revision of the Composition silver"},
		"no default for a failed selector":   {byDefault, "compositionSelector: {matchLabels: {flavour: tin}}", "has the labels {flavour=tin}"},
	} {
		t.Run(name, func(t *testing.T) {
			in := newInstance(t, test.xrd, app("a", test.settings), composition("silver"), composition("gold"), composition("bronze"),
				revisionOf("bronze", 1, "stable"), revisionOf("bronze", 2, "edge"), revisionOf("gold", 1, "stable"), revisionOf("silver", 1, "stable"))
			chosen, err := in.choose(t.Context(), in.d, in.self)
			if err != nil && !strings.HasSuffix(err.Error(), test.want) || err == nil && chosen.GetName() != test.want {
				t.Errorf("got %v, %v; want %s", chosen, err, test.want)
			}
		})
	}
}

func TestARevisionIsBlamedOnlyForXRsThatWorkedBefore(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		revision, synced   string
		observedGeneration int64
		want               string
	}{
		"it has composed the XR":       {"main-2", "True", 1, "Available"},
		"the XR has the last revision": {"main-1", "True", 1, "Progressing"},
		"it breaks the XR":             {"main-2", "False", 1, "HarmsCompositeResources"},
		"the XR's spec never worked":   {"main-2", "False", 0, "Available"},
	} {
		t.Run(name, func(t *testing.T) {
			xr, revision := app("a", ""), revisionOf("main", 2, "stable")
			synced := compose.Object{"type": "Synced", "status": test.synced, "message": "revision " + test.revision + ": "}
			xr.Object["status"] = compose.Object{"observedGeneration": test.observedGeneration, "conditions": []any{synced}}
			in := newInstance(t, "", xr, xr, composition("main"), revision)
			got, err := compositionController{in.platform}.assess(t.Context(), revision)
			if err != nil || got.reason != test.want {
				t.Errorf("got %+v, %v; want %s", got, err, test.want)
			}
		})
	}
}

func TestAnXRMayWriteOnlyWhatIsItsOwn(t *testing.T) {
	t.Parallel()
	in := newInstance(t, "", app("a", ""), configMap("mine", "a"), configMap("unowned", ""), configMap("of-b", "b"))
	locate := func(resources ...*object) error {
		var contents []compose.Object
		for _, resource := range resources {
			contents = append(contents, resource.Object)
		}
		_, err := in.locate(t.Context(), contents, nil)
		return err
	}
	if err := locate(configMap("mine", "a"), configMap("new", "a")); err != nil {
		t.Error(err)
	}
	expectError(t, locate(configMap("unowned", "a")), "is not taken over")
	expectError(t, locate(configMap("of-b", "a")), "is not taken over")
	expectError(t, locate(configMap("new", "a"), configMap("new", "a")), "are both ConfigMap shop/new")
	expectError(t, locate(parse("{apiVersion: v1, kind: Namespace, metadata: {name: wide}}")), "is cluster-scoped")
}

func TestAGeneratedNameIsStableAndFitsALabel(t *testing.T) {
	t.Parallel()
	nameIn := func(xr, resource string) string {
		desired := configMap("", xr)
		desired.SetGenerateName(strings.Repeat("x", 100))
		if err := newInstance(t, "", app(xr, "")).place(desired, resource); err != nil {
			t.Fatal(err)
		}
		return desired.GetName()
	}
	name := nameIn("a", "r")
	if len(name) != 63 || name != nameIn("a", "r") || name == nameIn("a", "s") || name == nameIn("b", "r") {
		t.Errorf("got %s", name)
	}
}

func TestXRsNestOnlyToALimit(t *testing.T) {
	t.Parallel()
	in := newInstance(t, "", app("a", ""))
	for depth := range maxDepth {
		inner := app(fmt.Sprint("inner-", depth), "")
		if err := in.place(inner, "r"); err != nil {
			t.Fatal(err)
		}
		in.self = inner
	}
	expectError(t, in.place(app("too-deep", ""), "r"), "limit of 10 levels")
}

func TestNothingIsDeletedWhileAResourceIsRefused(t *testing.T) {
	t.Parallel()
	in := newInstance(t, "", app("a", ""))
	existing := []*object{configMap("old", "a")}
	good, refused := target{desired: configMap("new", "a")}, target{desired: configMap("invalid", "a")}

	_, err := in.converge(t.Context(), existing, []target{refused, good})
	expectError(t, err, "refused")
	expectWrites(t, in, "apply new")

	if _, err := in.converge(t.Context(), existing, []target{good}); err != nil {
		t.Fatal(err)
	}
	expectWrites(t, in, "apply new", "delete old")
}

func TestAResourceIsAppliedAgainOnlyAfterAChange(t *testing.T) {
	t.Parallel()
	in := newInstance(t, "", app("a", ""))
	desired, live := configMap("c", "a"), configMap("c", "a")
	apply := func(want ...string) {
		t.Helper()
		if _, err := in.apply(t.Context(), in.m, target{desired, live}); err != nil {
			t.Fatal(err)
		}
		expectWrites(t, in, want...)
	}
	apply("apply c")
	control.SetField(live, "theirs", "data", "other")
	apply()
	control.SetField(live, "drift", "data", "a")
	apply("apply c")
}

func TestAClaimCannotChooseWhatIsNotItsToChoose(t *testing.T) {
	t.Parallel()
	claim := parse(`{apiVersion: example.org/v1, kind: Claim,
	  metadata: {namespace: shop, name: c, labels: {team: a, kustomize.toolkit.fluxcd.io/name: apps, crossplane.io/claim-namespace: other}},
	  spec: {size: s, compositionRef: {name: gold}, compositionRevisionRef: {name: gold-1}, resourceRefs: [{name: theirs}],
	    claimRef: {namespace: other}, writeConnectionSecretToRef: {namespace: other, name: s}}}`)
	xr := newInstance(t, "enforcedCompositionRef: {name: silver},", claim).compositeFor("c-1")
	got, err := json.Marshal([]any{xr.GetLabels(), xr.Object["spec"]})
	const want = `[{"crossplane.io/claim-name":"c","crossplane.io/claim-namespace":"shop","team":"a"},` +
		`{"claimRef":{"apiVersion":"example.org/v1","kind":"Claim","name":"c","namespace":"shop"},"size":"s"}]`
	if err != nil || string(got) != want {
		t.Errorf("%v\n got %s\nwant %s", err, got, want)
	}
}

func TestAClaimIsCurrentOnlyWhileItsXRIs(t *testing.T) {
	t.Parallel()
	claim := parse("{apiVersion: example.org/v1, kind: Claim, metadata: {generation: 7}}")
	for observed, want := range map[int64]int64{1: 7, 0: -1} {
		xr := app("a", "")
		xr.Object["status"] = compose.Object{"observedGeneration": observed}
		if got := newInstance(t, "", claim).statusFrom(xr)["observedGeneration"]; got != want {
			t.Errorf("with an XR at %d, the claim is at %v", observed, got)
		}
	}
}

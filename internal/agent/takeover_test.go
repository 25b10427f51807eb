package agent

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan/explain"
	"github.com/slipway-fleet/slipway/test/lab"
)

const shopChart = "testdata/shop"

// helm runs the real program, or the one that HELM names, in the test's namespace.
func (w *world) helm(args ...string) string {
	w.Helper()
	cmd := exec.CommandContext(w.Context(), cmp.Or(os.Getenv("HELM"), must(lab.Helm(w.Context()))), append(args, "--namespace", w.ns)...)
	var complaints strings.Builder
	cmd.Env, cmd.Stderr = []string{"HOME=" + w.dir, "KUBECONFIG=" + plane.Kubeconfig}, &complaints
	out, err := cmd.Output()
	if err != nil {
		w.Fatalf("helm %v: %v\n%s", args, err, complaints.String())
	}
	return string(out)
}

// valuesFile returns the path of a file that holds a chart's values.
func (w *world) valuesFile(values string) string {
	path := filepath.Join(w.dir, "values.yaml")
	if err := os.WriteFile(path, []byte(values), 0o600); err != nil {
		w.Fatal(err)
	}
	return path
}

func (w *world) shopManifests(values string) string {
	return w.helm("template", "shop", shopChart, "--values", w.valuesFile(values))
}

// releaseShop gives the cluster the chart, as the group shop.
func (w *world) releaseShop(values string) {
	w.Helper()
	w.helm("package", shopChart, "--destination", w.dir)
	archive := base64.StdEncoding.EncodeToString(must(os.ReadFile(filepath.Join(w.dir, "shop-1.0.0.tgz"))))
	archive = strings.ReplaceAll(archive, "NS", "N S") // The fixture would put the namespace there.
	w.planned(v1.PlanReleased, group("name: shop, chart: {namespace: "+w.ns+", archive: "+archive+"}", values))
}

func (w *world) applyAs(manifests string, flags ...string) {
	w.Helper()
	if out, err := w.run("---\n"+manifests, append([]string{"apply", "-f", "-"}, flags...)...); err != nil {
		w.Fatal(out)
	}
}

// shop returns a part of each of the chart's live objects, by kind.
func (w *world) shop(path string) map[string]string {
	w.Helper()
	parts := map[string]string{}
	list := w.kubectl("get", "sa,cm,secret,pvc,svc,deploy,sts", "--field-selector=metadata.name=shop", "--show-managed-fields", "-o", "json")
	for _, object := range gjson.Get(list, "items").Array() {
		parts[object.Get("kind").Str] = object.Get(path + "|@ugly").String()
	}
	if len(parts) != 7 {
		w.Fatalf("only these are there: %v", parts)
	}
	return parts
}

// awaitShop waits until the controllers have done their part for the chart's objects.
func (w *world) awaitShop() {
	w.Helper()
	w.awaitField("pvc/shop", ".status.phase", "Bound")
	w.awaitField("deployment/shop", ".status.availableReplicas", "2")
	w.awaitField("statefulset/shop", ".status.availableReplicas", "2")
}

func (w *world) expectShop(path string, want map[string]string) {
	w.Helper()
	if diff := gocmp.Diff(want, w.shop(path)); diff != "" {
		w.Errorf("%s has changed:\n%s", path, diff)
	}
}

func (w *world) expectSoleOwner() {
	w.Helper()
	for kind, managers := range w.shop("metadata.managedFields.#.manager") {
		if strings.NewReplacer(`,"kube-controller-manager"`, "", `"kube-controller-manager",`, "").Replace(managers) != `["slipway"]` {
			w.Errorf("the %s is managed by %s", kind, managers)
		}
	}
}

// takeover waits for the plan that asks for one, other than an earlier plan.
func (w *world) takeover(earlier ...string) *v1.Plan {
	w.Helper()
	var id string
	w.eventually("a takeover is asked for", func() bool {
		id = w.status().TakeoverPlan
		return id != "" && !slices.Contains(earlier, id)
	})
	return must(w.services.Plans.Get(w.asAdmin(), id))
}

// differences lists a plan's fields, as in "ConfigMap /data/v".
func differences(p *v1.Plan) (list []string) {
	for _, change := range p.Groups[0].Changes {
		for _, field := range change.Fields {
			list = append(list, change.Kind+" "+field.Path)
		}
	}
	return slices.Sorted(slices.Values(list))
}

// oldTools install the chart with some values, each in its own way.
func oldTools() []struct {
	name, from string
	install    func(w *world, values string)
} {
	asFlux := func(manager, labels string) func(*world, string) {
		return func(w *world, values string) {
			marked := fmt.Sprintf("\n  labels:\n    %[1]s.toolkit.fluxcd.io/name: apps\n    %[1]s.toolkit.fluxcd.io/namespace: flux-system\n", labels)
			w.applyAs(strings.ReplaceAll(w.shopManifests(values), "\n  labels:\n", marked), "--server-side", "--field-manager="+manager)
		}
	}
	return []struct {
		name, from string
		install    func(*world, string)
	}{
		{"helm", "Helm release NS/shop", func(w *world, values string) { w.helm("install", "shop", shopChart, "--values", w.valuesFile(values)) }},
		{"kubectl", "kubectl", func(w *world, values string) { w.applyAs(w.shopManifests(values)) }},
		{"kubectl on the server's side", "kubectl", func(w *world, values string) { w.applyAs(w.shopManifests(values), "--server-side") }},
		{"a Kustomization", "Flux Kustomization flux-system/apps", asFlux("kustomize-controller", "kustomize")},
		{"a HelmRelease", "Flux HelmRelease flux-system/apps", asFlux("helm-controller", "helm")},
		{"Argo CD", "argocd-controller", func(w *world, values string) {
			w.applyAs(w.shopManifests(values), "--field-manager=argocd-controller")
			w.kubectl("annotate", "configmap/shop", "--field-manager=argocd-controller", "argocd.argoproj.io/tracking-id=shop:/ConfigMap:shop/shop")
		}},
	}
}

func TestWhatWouldNotChangeIsTakenOverAsItStands(t *testing.T) {
	t.Parallel()
	const untouched = "{metadata.uid,metadata.generation,spec,data}"
	for _, tool := range oldTools() {
		t.Run("from "+tool.name, func(t *testing.T) {
			w := newWorld(t)
			tool.install(w, "debug: true")
			w.awaitShop()
			before := w.shop(untouched)
			w.releaseShop("debug: true")
			w.startAgent()
			w.await(v1.SyncSynced)
			w.expectShop(untouched, before)
			w.expectSoleOwner()
			w.expectDeleted()
			if marks := w.field("configmap/shop", ".metadata['labels','annotations']"); strings.Contains(marks, "fluxcd") || strings.Contains(marks, "helm.sh") || strings.Contains(marks, "kubectl") {
				t.Errorf("the old tool's marks are left: %s", marks)
			}

			w.releaseShop("debug: false") // A stale owner would hold on to the key.
			w.awaitField("configmap/shop", ".data", `{"greeting":"hello"}`)
		})
	}
}

func TestWhatWouldChangeIsLeftAloneUntilItsTakeoverIsApproved(t *testing.T) {
	t.Parallel()
	const password = "second-password"
	for _, tool := range oldTools() {
		t.Run("from "+tool.name, func(t *testing.T) {
			w := newWorld(t)
			tool.install(w, "debug: true")
			w.awaitShop()
			versions, pods := w.shop("metadata.resourceVersion"), w.shop("{metadata.uid,spec}")
			w.releaseShop("{greeting: goodbye, password: " + password + "}")
			w.startAgent()
			p := w.takeover()
			w.expectShop("metadata.resourceVersion", versions)
			if got := differences(p); !slices.Equal(got, []string{"ConfigMap /data/debug", "ConfigMap /data/greeting", "Secret /data/password"}) {
				t.Errorf("the plan has %v", got)
			}
			from := strings.ReplaceAll(tool.from, "NS", w.ns)
			for _, text := range []string{explain.Text(p, explain.Options{}), explain.Markdown(p, explain.Options{})} {
				if !strings.Contains(text, "2 objects from "+from+", in cluster c") || !strings.Contains(text, `"hello" → "goodbye"`) {
					t.Errorf("the plan reads:\n%s", text)
				}
			}
			shown := string(must(json.Marshal([]any{p, w.status(), w.logged()})))
			for _, secret := range []string{"first-password", password} {
				if strings.Contains(shown, secret) || strings.Contains(shown, base64.StdEncoding.EncodeToString([]byte(secret))) {
					t.Errorf("%s is shown in %s", secret, shown)
				}
			}

			w.approve(p.ID)
			w.await(v1.SyncSynced)
			w.expectField("configmap/shop", ".data", `{"greeting":"goodbye"}`)
			w.expectField("secret/shop", ".data.password", base64.StdEncoding.EncodeToString([]byte(password)))
			w.expectShop("{metadata.uid,spec}", pods)
			w.expectSoleOwner()
			w.expectDeleted()
			if grants := w.status().Grants; len(grants) > 0 {
				t.Errorf("these are not used up: %v", grants)
			}
		})
	}
}

func TestHelmLetsGoWhenItsRecordsAreDeleted(t *testing.T) {
	w := newWorld(t)
	w.helm("install", "shop", shopChart)
	uids := w.shop("metadata.uid")
	w.releaseShop("image: shop:2")
	w.startAgent()
	p := w.takeover()
	if restarts := p.Takeovers[0].Restarts; len(restarts) != 2 {
		t.Errorf("the plan says that the pods of %v restart", restarts)
	}
	w.approve(p.ID)
	w.await(v1.SyncSynced)

	w.kubectl("delete", "secret", "-l", "owner=helm,name=shop")
	if releases := w.helm("list", "--short"); strings.TrimSpace(releases) != "" {
		t.Errorf("helm still has %s", releases)
	}
	w.helm("uninstall", "shop", "--ignore-not-found")
	w.expectShop("metadata.uid", uids)
}

func TestAnApprovalCoversOnlyWhatWasShown(t *testing.T) {
	w := newWorld(t)
	w.applyAs(configMap("a", "theirs") + "\n---\n" + configMap("b", "theirs") + "\n---\n" + configMap("c", "theirs"))
	w.release(configMap("a", "ours"), configMap("b", "ours"), configMap("c", "ours"))
	w.startAgent()
	first := w.takeover()
	w.applyAs(configMap("a", "a hotfix"))
	w.approve(first.ID, "ConfigMap/NS/a", "ConfigMap/NS/b")

	second := w.takeover(first.ID)
	for name, want := range map[string]string{"a": "a hotfix", "b": "ours", "c": "theirs"} {
		w.expectField("configmap/"+name, ".data.v", want)
	}
	if text := explain.Text(second, explain.Options{}); !strings.Contains(text, `"a hotfix" → "ours"`) || len(second.Takeovers[0].Objects) != 2 {
		t.Fatalf("the plan reads:\n%s", text)
	}
	w.startAgent()
	w.approve(second.ID)
	w.await(v1.SyncSynced)
	w.expectField("configmap/a", ".data.v", "ours")
}

func TestATakeoverThatIsNotApproved(t *testing.T) {
	t.Parallel()
	asked := func(t *testing.T, more ...string) (*world, *v1.Plan) {
		w := newWorld(t)
		w.applyAs(configMap("a", "theirs"))
		w.release(append(more, configMap("a", "ours"), ballast())...)
		w.startAgent()
		return w, w.takeover()
	}
	t.Run("holds up no new object, except a webhook", func(t *testing.T) {
		w, _ := asked(t, webhook(""))
		w.expectField("configmap/ballast-0", ".kind", "ConfigMap")
		w.awaitObject("NS", v1.ResultWaiting, "to be taken over")
	})
	t.Run("leaves the object to stay when it leaves the release", func(t *testing.T) {
		w, _ := asked(t)
		w.release(ballast())
		w.await(v1.SyncSynced)
		w.expectField("configmap/a", ".data.v", "theirs")
	})
	t.Run("is withdrawn once the object matches", func(t *testing.T) {
		w, p := asked(t)
		w.applyAs(configMap("a", "ours"))
		w.await(v1.SyncSynced)
		if state := must(w.services.Plans.Get(w.asAdmin(), p.ID)).State; state != v1.PlanSuperseded {
			t.Errorf("the plan is %s", state)
		}
	})
	t.Run("is asked for again by the next release, once it has been turned down", func(t *testing.T) {
		w, p := asked(t)
		must(w.services.Plans.Discard(w.asAdmin(), p.ID, ""))
		w.applyAs(configMap("a", "later"))
		w.eventually("the change is reported", func() bool { return string(w.object("a").Takeover.Fields[0].Before) == `"later"` })
		if status := w.status(); status.OpenPlan != "" || !strings.Contains(status.Message, "turned down") {
			t.Fatalf("got %+v", status)
		}
		w.release(configMap("a", "newer"), ballast())
		w.takeover(p.ID)
	})
}

func webhook(more string) string {
	return `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NS},
  webhooks: [{name: a.example.org, sideEffects: None, admissionReviewVersions: [v1], ` + more + ` clientConfig: {service: {name: a, namespace: NS}}}]}`
}

func TestATakeoverLeavesControllersTheirFields(t *testing.T) {
	const hooked = "validatingwebhookconfiguration/NS"
	w := newWorld(t)
	w.applyAs(deployment("web", "web:1", "replicas: 1,") + "\n---\n" + webhook("timeoutSeconds: 5,"))
	w.create(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)
	w.patch("deployment/web", `{"spec": {"replicas": 4}}`, "--subresource=scale", "--field-manager=kube-controller-manager")
	w.kubectl("patch", hooked, "--field-manager=cainjector", "-p", `{"webhooks": [{"name": "a.example.org", "clientConfig": {"caBundle": "Y2E="}}]}`)
	w.kubectl("rollout", "restart", "deployment/web")
	pods := w.field("deployment/web", ".spec.template")

	w.release(deployment("web", "web:1", "replicas: 1, minReadySeconds: 5,"), webhook("timeoutSeconds: 9,"))
	w.startAgent()
	p := w.takeover()
	if got := differences(p); !slices.Equal(got, []string{"Deployment /spec/minReadySeconds", "ValidatingWebhookConfiguration /webhooks/0/timeoutSeconds"}) || p.Takeovers[0].Restarts != nil {
		t.Errorf("the plan has %v, and restarts %v", got, p.Takeovers[0].Restarts)
	}
	w.approve(p.ID)
	w.await(v1.SyncSynced)
	w.expectField("deployment/web", ".spec.replicas", "4")
	w.expectField("deployment/web", ".spec.template", pods)
	w.expectField("deployment/web", `.metadata.managedFields[?(@.subresource=="scale")].manager`, "kube-controller-manager")
	w.expectField(hooked, ".webhooks[0].clientConfig.caBundle", "Y2E=")
	w.expectField(hooked, ".metadata.managedFields[*].manager", "slipway cainjector")
}

func TestAnOldToolThatRunsAgainDoesNotHoldOnToAField(t *testing.T) {
	const both = `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: NS}, data: {v: "1", extra: "1"}}`
	w := newWorld(t)
	w.applyAs(both, "--server-side", "--field-manager=kustomize-controller")
	w.release(both)
	w.startAgent()
	w.await(v1.SyncSynced)
	w.applyAs(both, "--server-side", "--field-manager=kustomize-controller")
	w.release(configMap("a", "1"))
	w.awaitField("configmap/a", ".data", `{"v":"1"}`)
}

func TestATakeoverThatNeedsAReplacementAsksForThatToo(t *testing.T) {
	w := newWorld(t)
	w.applyAs(deployment("old", "web:1", ""))
	uid := w.field("deployment/web", ".metadata.uid")
	w.release(deployment("new", "web:1", ""))
	w.startAgent()
	p := w.takeover()
	if note := p.Groups[0].Changes[0].Note; !strings.Contains(note, "immutable") {
		t.Errorf("the plan says: %s", note)
	}
	w.approve(p.ID)
	w.awaitObject("web", v1.ResultNeedsReplacement, "immutable")
	w.expectField("deployment/web", ".metadata.uid", uid)
	w.approve(w.status().OpenPlan)
	w.await(v1.SyncSynced)
	w.expectField("deployment/web", ".spec.selector.matchLabels.app", "new")
}

func TestACustomResourceIsTakenOverWithItsDefinition(t *testing.T) {
	w := newWorld(t)
	w.applyAs(crd("Widget"))
	w.awaitEstablished(widgets)
	w.applyAs(custom("Widget", "v1", "w", "size: s"))
	uid := w.field("widgets.NS.example.org/w", ".metadata.uid")
	w.release(crd("Widget", version("v1", true, "size", "colour")), custom("Widget", "v1", "w", "size: s, colour: red"))
	w.startAgent()
	w.approve(w.takeover().ID)
	w.await(v1.SyncSynced)
	w.expectField("widgets.NS.example.org/w", ".spec.colour", "red")
	w.expectField("widgets.NS.example.org/w", ".metadata.uid", uid)
}

func TestALivePlanShowsATakeover(t *testing.T) {
	w := running(t, ballast())
	w.applyAs(configMap("a", "theirs"))
	change := w.change(group("name: main", ballast(), configMap("a", "ours")))
	change.Then, change.Live = v1.ThenCheck, 60
	live := must(w.services.Planner.Plan(w.asAdmin(), change)).Live
	if len(live.Groups) != 1 || live.Groups[0].Changes[0].Action != v1.ActionUpdate || live.Groups[0].Changes[0].Note != "taken over from kubectl" {
		t.Errorf("got %+v", live)
	}
	w.expectField("configmap/a", ".data.v", "theirs")
}

func TestAReleaseThatDoesNotAskToAdoptTakesOverAtOnce(t *testing.T) {
	w := newWorld(t)
	w.applyAs(configMap("a", "theirs"), "--server-side")
	w.release(configMap("a", "ours"))
	e := w.byHand()
	e.template.release.AsksToAdopt = false
	e.reconcile(w.Context(), time.Now())
	w.expectField("configmap/a", ".data.v", "ours")

	w.patch("configmap/a", `{"data": {"v": "drift"}}`)
	w.release(configMap("a", "newer"))
	w.startAgent()
	w.await(v1.SyncSynced)
	w.expectField("configmap/a", ".data.v", "newer")
}

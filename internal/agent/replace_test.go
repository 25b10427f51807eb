package agent

import (
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func statefulSet(size, extra string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: NS}, spec: {%s serviceName: db,
  selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}}]}}`, extra, size)
}

const deletesClaims = "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete},"

func TestAReplacedStatefulSetKeepsItsClaims(t *testing.T) {
	t.Parallel()
	before := statefulSet("1Gi", deletesClaims)
	for name, test := range map[string]struct {
		after, note string
		podStays    bool
	}{
		"when they grow":            {statefulSet("2Gi", deletesClaims), "its pods keep running, and its existing claims stay", true},
		"when its selector changes": {strings.ReplaceAll(before, "app: db", "app: other"), "its pods restart, and its existing claims stay", false},
		"when its Service changes":  {strings.Replace(before, "serviceName: db", "serviceName: other", 1), "its pods restart", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := running(t, before)
			w.awaitReady()
			w.awaitField("pvc/data-db-0", ".metadata.ownerReferences[*].kind", "StatefulSet")
			set, pod, data := w.uid("statefulset/db"), w.uid("pod/db-0"), w.uid("pvc/data-db-0")

			p := w.waiting(test.after)
			w.approve(p.ID)
			w.awaitReady()
			w.expectStanding("pvc/data-db-0", data)
			if w.uid("statefulset/db") == set || (w.uid("pod/db-0") == pod) != test.podStays {
				t.Errorf("the StatefulSet is the same, or the pod does not do as the plan says")
			}
			if note := p.Groups[0].Changes[0].Note; !strings.Contains(note, test.note) || len(p.Notices) > 0 {
				t.Errorf("the plan says %q, and %+v", note, p.Notices)
			}
		})
	}
}

func TestAStatefulSetsClaimsGoOnlyByName(t *testing.T) {
	t.Parallel()
	const shrinks = "persistentVolumeClaimRetentionPolicy: {whenScaled: Delete},"
	t.Run("when it is pruned", func(t *testing.T) {
		w := running(t, ballast(), statefulSet("1Gi", deletesClaims))
		w.awaitReady()
		w.waiting(ballast())
		w.approve(w.question("delete StatefulSet NS/db", "delete PersistentVolumeClaim NS/data-db-0").ID)
		w.awaitGone("pvc/data-db-0")
	})
	t.Run("when the release shrinks it", func(t *testing.T) {
		w := running(t, statefulSet("1Gi", shrinks+"replicas: 2,"))
		w.awaitReady()
		w.waiting(statefulSet("1Gi", shrinks+"replicas: 1,"))
		w.approve(w.question("update StatefulSet NS/db", "delete PersistentVolumeClaim NS/data-db-1").ID)
		w.awaitGone("pvc/data-db-1")
	})
	t.Run("when repairing drift would shrink it", func(t *testing.T) {
		w := running(t, statefulSet("1Gi", shrinks+"replicas: 1,"))
		w.stopAgent()
		w.kubectl("scale", "statefulset/db", "--replicas=2")
		data := w.awaitUID("pvc/data-db-1")
		w.startAgent()
		p := w.question("delete PersistentVolumeClaim NS/data-db-1")
		w.expectStanding("pvc/data-db-1", data)
		w.approve(p.ID)
		w.awaitGone("pvc/data-db-1")
	})
}

func TestAClaimThatWasGrownStays(t *testing.T) {
	w := running(t, ballast(), claim("standard"), configMap("old", ""))
	w.awaitReady()
	data := w.uid("pvc/data")
	w.patch("pvc/data", `{"spec": {"resources": {"requests": {"storage": "20Gi"}}}}`)
	w.patch("pvc/data", `{"status": {"capacity": {"storage": "20Gi"}}}`, "--subresource=status") // As the storage driver would.

	w.release(ballast(), withMetadata("labels: {tier: gold}", claim("standard")))
	w.awaitReady()
	w.expectField("pvc/data", ".metadata.labels.tier", "gold")
	w.expectField("pvc/data", ".spec.resources.requests.storage", "20Gi")
	w.expectStanding("pvc/data", data)
	w.expectDeleted("old")
}

// guarded is a CRD whose size can only grow, and whose source is one of two.
const guarded = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.NS.example.org},
  spec: {group: NS.example.org, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      colour: {type: string}, note: {type: string},
      size: {type: integer, x-kubernetes-validations: [{rule: self >= oldSelf, message: can only grow}]},
      source: {type: object, properties: {git: {type: string}, oci: {type: string}, tag: {type: string}}, oneOf: [{required: [git]}, {required: [oci]}]}}}}}}}]}}`

func TestDriftThatCannotBeReversedAsksForNoReplacement(t *testing.T) {
	w := running(t, ballast(), guarded, custom("Widget", "v1", "w", "size: 1, colour: red"), configMap("old", ""))
	w.patch(widgets+"/w", `{"spec": {"size": 2, "colour": "blue"}}`)
	w.awaitObject("w", v1.ResultDiffers, "it differs in .spec.size, which cannot be changed back")
	w.expectField(widgets+"/w", ".spec.colour", "red")

	w.release(ballast(), guarded, custom("Widget", "v1", "w", "size: 1, colour: green"))
	w.awaitField(widgets+"/w", ".spec.colour", "green")
	w.awaitGone("configmap/old")
	w.await(v1.SyncDrifted)
	w.expectDeleted("old")
	if p := w.status().OpenPlan; p != "" {
		t.Errorf("plan %s waits", p)
	}

	w.release(ballast(), guarded, custom("Widget", "v1", "w", "size: 2, colour: green"))
	w.await(v1.SyncSynced)
	w.release(ballast(), guarded, custom("Widget", "v1", "w", "size: 0, colour: green"))
	w.question("replace Widget NS/w")
}

func TestAReplacementOrphansTheDataOfACustomResource(t *testing.T) {
	w := running(t, guarded, custom("Widget", "v1", "w", "size: 2"))
	w.create(w.ownedBy(claim("standard"), widgets+"/w"))
	data := w.uid("pvc/data")
	w.release(guarded, custom("Widget", "v1", "w", "size: 1"))
	w.approve(w.question("replace Widget NS/w").ID)
	w.awaitField(widgets+"/w", ".spec.size", "1") // The garbage collector takes up to half a minute to learn of a new kind.
	w.expectField("pvc/data", ".metadata.ownerReferences", "")
	w.expectStanding("pvc/data", data)
}

func TestAnUpdateThatClashesWithAnothersFieldAsksForNoReplacement(t *testing.T) {
	requesting := func(cpu string) string {
		return strings.Replace(deployment("web", "web:1", ""), "image:", "resources: {requests: {cpu: "+cpu+"}}, image:", 1)
	}
	w := running(t, requesting("1"))
	w.kubectl("set", "resources", "deployment/web", "--limits=cpu=1")
	w.release(requesting("2"))
	w.awaitObject("web", v1.ResultFailed, "must be less than or equal to cpu limit")
	w.expectField("deployment/web", ".spec.template.spec.containers[0].resources.limits.cpu", "1")
}

func TestFieldsThatExcludeEachOtherAreSwitchedInPlace(t *testing.T) {
	t.Parallel()
	const pod, container = "/spec/template/spec", "/spec/template/spec/containers/0"
	web := func(spec, pod, container string) string {
		return strings.NewReplacer("containers:", pod+" containers:", "image:", container+" image:").Replace(deployment("web", "web:1", spec))
	}
	swap := func(from, to, value string) string {
		return fmt.Sprintf(`{"op": "remove", "path": %q}, {"op": "add", "path": %q, "value": %s}`, from, to, value)
	}
	for name, test := range map[string]struct {
		before, edit, after string
		object, path, want  string
	}{
		"a probe that was edited, whose other edits stay": {
			before: web("", "", "livenessProbe: {httpGet: {port: 80}},"),
			edit:   swap(container+"/livenessProbe/httpGet", container+"/livenessProbe/exec", `{"command": ["true"]}`) + `, {"op": "add", "path": "` + container + `/livenessProbe/initialDelaySeconds", "value": 7}`,
			path:   ".spec.template.spec.containers[0].livenessProbe['httpGet','exec','initialDelaySeconds']", want: `{"path":"/","port":80,"scheme":"HTTP"} 7`,
		},
		"a variable and a volume that were edited at once": {
			before: web("", "volumes: [{name: v, emptyDir: {}}],", "env: [{name: A, value: a}],"),
			edit:   swap(container+"/env/0/value", container+"/env/0/valueFrom", `{"fieldRef": {"fieldPath": "spec.nodeName"}}`) + ", " + swap(pod+"/volumes/0/emptyDir", pod+"/volumes/0/hostPath", `{"path": "/"}`),
			path:   ".spec.template.spec.containers[0].env}{.spec.template.spec.volumes", want: `[{"name":"A","value":"a"}][{"emptyDir":{},"name":"v"}]`,
		},
		"a strategy that was only a default": {
			before: web("", "", ""), after: web("strategy: {type: Recreate},", "", ""),
			path: ".spec.strategy", want: `{"type":"Recreate"}`,
		},
		"a volume that was only a default": {
			before: web("", "volumes: [{name: v}],", ""), after: web("", "volumes: [{name: v, hostPath: {path: /a}}],", ""),
			path: ".spec.template.spec.volumes", want: `[{"hostPath":{"path":"/a","type":""},"name":"v"}]`,
		},
		"a StatefulSet's strategy": {
			before: statefulSet("1Gi", ""), after: statefulSet("1Gi", "updateStrategy: {type: OnDelete},"),
			object: "statefulset/db", path: ".spec.updateStrategy", want: `{"type":"OnDelete"}`,
		},
		"a budget": {
			before: `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b, namespace: NS}, spec: {minAvailable: 1}}`,
			edit:   swap("/spec/minAvailable", "/spec/maxUnavailable", "1"),
			object: "pdb/b", path: ".spec", want: `{"minAvailable":1}`,
		},
		"a custom resource": {
			before: guarded + "\n---\n" + custom("Widget", "v1", "w", "source: {git: a}"),
			edit:   swap("/spec/source/git", "/spec/source/oci", `"b"`) + `, {"op": "add", "path": "/spec/source/tag", "value": "theirs"}`,
			object: widgets + "/w", path: ".spec.source", want: `{"git":"a","tag":"theirs"}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if test.object == "" {
				test.object = "deployment/web"
			}
			w := running(t, test.before)
			uid := w.uid(test.object)
			if test.edit != "" {
				w.kubectl("patch", test.object, "--type=json", "-p", "["+test.edit+"]")
			} else {
				w.release(test.after)
			}
			w.awaitField(test.object, test.path, test.want)
			w.await(v1.SyncSynced)
			w.expectStanding(test.object, uid)
			w.expectDeleted()
		})
	}
}

func TestAStatefulSetThatIsMadeAgainDoesNotScaleItsOrphansAway(t *testing.T) {
	t.Parallel()
	const shrinks = "persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, replicas: 1,"
	scaled := func(t *testing.T, spec string) (w *world, data string) {
		w = newWorld(t)
		w.spec = spec
		w.release(statefulSet("1Gi", shrinks))
		w.startAgent()
		w.awaitReady()
		w.stopAgent()
		w.kubectl("scale", "statefulset/db", "--replicas=2")
		w.awaitField("statefulset/db", ".status.readyReplicas", "2")
		return w, w.uid("pvc/data-db-1")
	}
	t.Run("if its replicas are left to others", func(t *testing.T) {
		w, data := scaled(t, "ignoreFields: [{target: {kind: StatefulSet}, paths: [/spec/replicas]}],")
		w.approve(w.waiting(statefulSet("2Gi", shrinks)).ID)
		w.startAgent()
		w.awaitReady()
		w.expectField("statefulset/db", ".spec.replicas", "2")
		w.expectStanding("pvc/data-db-1", data)
	})
	t.Run("without asking", func(t *testing.T) {
		w, data := scaled(t, "")
		w.kubectl("delete", "statefulset/db", "--cascade=orphan")
		w.startAgent()
		w.question("delete PersistentVolumeClaim NS/data-db-1")
		w.expectStanding("pvc/data-db-1", data)
	})
}

func TestAPlanSaysWhatAnOlderAgentDoesToAStatefulSet(t *testing.T) {
	w := running(t, statefulSet("1Gi", deletesClaims))
	e := w.byHand()
	e.reconcile(t.Context(), time.Now())
	report := e.report(e.template)
	report.Facts.Level = 0
	if err := e.Server.Agent().Report(t.Context(), report); err != nil {
		t.Fatal(err)
	}
	w.waiting(statefulSet("2Gi", deletesClaims))
	p := w.question("replace StatefulSet NS/db", "delete PersistentVolumeClaim NS/data-db-0")
	_, err := w.services.Plans.Approve(w.asAdmin(), p.ID, v1.Approval{Only: []string{"StatefulSet/" + w.ns + "/db"}})
	if err == nil || !strings.Contains(err.Error(), "too old to keep") {
		t.Errorf("leaving the claim out gave %v", err)
	}
}

func TestAServiceThatStopsBeingHeadlessIsReplaced(t *testing.T) {
	service := func(spec string) string {
		return `{apiVersion: v1, kind: Service, metadata: {name: web, namespace: NS}, spec: {` + spec + ` ports: [{port: 80}]}}`
	}
	w := running(t, service("clusterIP: None,"))
	w.approve(w.waiting(service("")).ID)
	w.await(v1.SyncSynced)
	if address := w.field("service/web", ".spec.clusterIP"); address == "None" {
		t.Error("it is still headless")
	}
}

package validate_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/validate"
	"github.com/slipway-fleet/slipway/test/lab"
)

const routerCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: routers.example.org}
spec:
  group: example.org
  scope: Cluster
  names: {kind: Router, plural: routers}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status:
              type: object
              properties:
                tags: &tags {type: array, x-kubernetes-list-type: set, items: {type: string}}
            spec:
              type: object
              properties:
                tags: *tags
                weights: {type: array, x-kubernetes-list-type: set, items: {type: number}}
                targets: {type: array, x-kubernetes-list-type: set, items: {x-kubernetes-int-or-string: true}}
                plain: {type: array, items: {type: string}}
                zones: {type: object, additionalProperties: *tags}
                steps: {type: array, x-kubernetes-list-type: atomic, items: {type: object, properties: {tags: *tags}}}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {tags: *tags}}
                inner: {type: object, x-kubernetes-preserve-unknown-fields: true, x-kubernetes-embedded-resource: true}
                ports:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [port, protocol]
                  items:
                    type: object
                    required: [port]
                    properties: {port: {type: integer}, protocol: {type: string, default: TCP}, name: {type: string}}
`

func object(apiVersion, kind, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: x}, %s}", apiVersion, kind, rest)
}

func service(ports string) string { return object("v1", "Service", "spec: {ports: ["+ports+"]}") }
func router(spec string) string   { return object("example.org/v1", "Router", "spec: {"+spec+"}") }

func pod(container, spec string) string {
	return object("v1", "Pod", "spec: {containers: [{name: a, image: i, "+container+"}], "+spec+"}")
}

func withMetadata(text, fields string) string {
	return strings.Replace(text, "metadata: {", "metadata: {"+fields+", ", 1)
}

// ruleCRD has one property, p, with the given schema.
func ruleCRD(property string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: rules.example.org},
  spec: {group: example.org, scope: Cluster, names: {kind: Rule, plural: rules}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {p: ` + property + `}}}}]}}`
}

const (
	finalizerTwice = "finalizers: [example.org/a, example.org/a]"
	ruleTwice      = "{type: integer, x-kubernetes-validations: [{rule: self > 0}, {rule: self > 0, message: again}]}"
)

// apiServer applies objects as a dry run.
type apiServer struct {
	client *discovery.DiscoveryClient
	// collections holds the path of each kind that can be applied.
	collections map[schema.GroupVersionKind]string
}

func connect(t *testing.T, plane *lab.ControlPlane) apiServer {
	t.Helper()
	client, err := discovery.NewDiscoveryClientForConfig(plane.Config)
	must(t, err)
	_, lists, err := client.ServerGroupsAndResources()
	must(t, err)
	server := apiServer{client: client, collections: map[schema.GroupVersionKind]string{}}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if strings.Contains(resource.Name, "/") || !slices.Contains(resource.Verbs, "patch") {
				continue
			}
			path := "/apis/" + list.GroupVersion
			if list.GroupVersion == "v1" {
				path = "/api/v1"
			}
			if resource.Namespaced {
				path += "/namespaces/default"
			}
			server.collections[schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)] = path + "/" + resource.Name
		}
	}
	return server
}

func (s apiServer) apply(t *testing.T, root *v1.Node) error {
	t.Helper()
	collection := s.collections[schema.FromAPIVersionAndKind(root.TextOf("apiVersion"), root.TextOf("kind"))]
	return s.client.RESTClient().Patch(types.ApplyPatchType).AbsPath(collection, root.TextOf("metadata", "name")).
		Param("fieldManager", "test").Param("dryRun", "All").Body(root.AppendJSON(nil)).Do(t.Context()).Error()
}

func saysDuplicate(message any) bool {
	return strings.Contains(strings.ToLower(fmt.Sprint(message)), "duplicate")
}

func refusedCases() map[string]string {
	const owner = "{apiVersion: v1, kind: Node, name: %s, uid: u}"
	const spread = "{maxSkew: %d, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}"
	const webhook = `{name: a.example.org, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: "https://example.org"}}`
	apiService := `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.example.net},
  spec: {group: example.net, version: v1, groupPriorityMinimum: 1, versionPriority: 1}}`
	return map[string]string{
		"a port":                      service("{name: a, port: 53, protocol: UDP}, {name: b, port: 53, protocol: UDP}"),
		"a port, by default protocol": service("{name: a, port: 53}, {name: b, port: 80}, {name: c, port: 53, protocol: TCP}"),
		"a container's port":          pod("ports: [{containerPort: 80}, {containerPort: 80, hostPort: 81}]", ""),
		"a port with null protocols":  pod("ports: [{containerPort: 80, protocol: null}, {containerPort: 80, protocol: null}]", ""),
		"a variable":                  pod("env: [{name: A, value: a}, {name: A, value: b}]", ""),
		"a mount path":                pod("volumeMounts: [{name: a, mountPath: /m}, {name: b, mountPath: /m}]", "volumes: [{name: a}, {name: b}]"),
		"a volume":                    pod("", "volumes: [{name: a}, {name: a}]"),
		"a container":                 pod("", "initContainers: [{name: b, image: i}, {name: b, image: j}]"),
		"a pull secret":               pod("", "imagePullSecrets: [{name: a}, {name: a}]"),
		"a pull secret with no name":  pod("", `imagePullSecrets: [{}, {name: ""}]`),
		"a host alias":                pod("", "hostAliases: [{ip: 10.0.0.1, hostnames: [a]}, {ip: 10.0.0.1, hostnames: [b]}]"),
		"a spread constraint":         pod("", "topologySpreadConstraints: ["+fmt.Sprintf(spread+", "+spread, 1, 2)+"]"),
		"an account's secret":         object("v1", "ServiceAccount", "secrets: [{name: a}, {name: a}]"),
		"a webhook":                   object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "webhooks: ["+webhook+", "+webhook+"]"),
		"a finalizer":                 withMetadata(object("v1", "ConfigMap", ""), finalizerTwice),
		"an owner":                    withMetadata(object("v1", "ConfigMap", ""), "ownerReferences: ["+fmt.Sprintf(owner+", "+owner, "a", "b")+"]"),
		"a condition in status":       object("v1", "Namespace", "status: {conditions: [{type: A}, {type: A}]}"),
		"a set below an atomic list": object("apps/v1", "StatefulSet", `spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: i}]}},
  volumeClaimTemplates: [{metadata: {name: v, `+finalizerTwice+`}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}`),

		"a CRD's finalizer":         withMetadata(ruleCRD("{type: string}"), finalizerTwice),
		"a CRD's rule":              ruleCRD(ruleTwice),
		"an APIService's finalizer": withMetadata(apiService, finalizerTwice),
		"an APIService's condition": strings.Replace(apiService, "spec:", "status: {conditions: [{type: A}, {type: A}]}, spec:", 1),

		"a custom resource's finalizer":     withMetadata(router(""), finalizerTwice),
		"a custom set":                      router("tags: [a, b, a]"),
		"a number in two spellings":         router("weights: [1, 1.0]"),
		"a custom map":                      router("ports: [{port: 53, name: a}, {port: 53, protocol: TCP, name: b}]"),
		"a custom key that is null":         router("ports: [{port: 53, protocol: null}, {port: 53, protocol: TCP}]"),
		"a custom set in a map":             router("zones: {north: [a, a]}"),
		"a custom set below an atomic list": router("steps: [{tags: [a, a]}]"),
		"a custom set among unknown fields": router("free: {tags: [a, a]}"),
		"a custom set in status":            object("example.org/v1", "Router", "status: {tags: [a, a]}"),
		"an embedded object's finalizer":    router("inner: " + withMetadata(object("v1", "ConfigMap", ""), finalizerTwice)),
	}
}

func acceptedCases() map[string]string {
	return map[string]string{
		"a port with TCP and UDP":       service("{name: a, port: 53}, {name: b, port: 53, protocol: UDP}"),
		"two ports with one target":     service("{name: a, port: 80, targetPort: 80}, {name: b, port: 81, targetPort: 80}"),
		"a null protocol beside TCP":    pod("ports: [{containerPort: 80, protocol: null}, {containerPort: 80, protocol: TCP}]", ""),
		"an empty protocol beside none": pod(`ports: [{containerPort: 80, protocol: ""}, {containerPort: 80}]`, ""),
		"arguments":                     pod("args: [-v, -v]", ""),
		"tolerations":                   pod("", "tolerations: [{key: a, operator: Exists}, {key: a, operator: Exists}]"),
		"names that differ in case":     pod("env: [{name: A}, {name: a}]", ""),
		"a variable in two containers":  pod("env: [{name: A}]", "initContainers: [{name: b, image: i, env: [{name: A}]}]"),
		"a volume mounted twice":        pod("volumeMounts: [{name: a, mountPath: /m}, {name: a, mountPath: /n}]", "volumes: [{name: a}]"),
		"one topology key, two actions": pod("", `topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule},
  {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]`),
		"an account's pull secrets":           object("v1", "ServiceAccount", "imagePullSecrets: [{name: a}, {name: a}]"),
		"an atomic list below an atomic list": object("networking.k8s.io/v1", "NetworkPolicy", "spec: {ingress: [{ports: [{port: 53}, {port: 53}]}]}"),
		"a CRD's rule below items":            ruleCRD("{type: array, maxItems: 1, items: " + ruleTwice + "}"),

		"a custom list with no type":     router("plain: [a, a]"),
		"a custom atomic list":           router("steps: [{tags: [a]}, {tags: [a]}]"),
		"a custom port with TCP and UDP": router("ports: [{port: 53}, {port: 53, protocol: UDP}]"),
		"a number beside its text":       router(`targets: [1, "1"]`),
		"a list among unknown fields":    router("free: {env: [{name: A}, {name: A}], metadata: {" + finalizerTwice + "}}"),
		"the spec of an embedded object": router("inner: " + pod("env: [{name: A}, {name: A}]", "")),
	}
}

func TestDuplicatesAreRefusedAsServerSideApplyRefusesThem(t *testing.T) {
	// Not parallel: its CRD must be published or absent, and not in between, while another test reads all kinds.
	for _, args := range [][]string{{"create", "-f", "-"}, {"wait", "--for=condition=Established", "crd/routers.example.org"}} {
		cmd := plane.Kubectl(t.Context(), args...)
		cmd.Stdin = strings.NewReader(routerCRD)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("kubectl %v: %v: %s", args, err, out)
		}
	}
	server := connect(t, plane)
	server.collections[schema.FromAPIVersionAndKind("example.org/v1", "Router")] = "/apis/example.org/v1/routers" // Discovery may lag.
	for name, text := range refusedCases() {
		t.Run("refused: "+name, func(t *testing.T) {
			if err := server.apply(t, parse(t, text)[0]); !saysDuplicate(err) {
				t.Errorf("the API server found no duplicate: %v", err)
			}
			if problems := check(t, routerCRD, text); !problems.Failed() || !strings.Contains(problems.Error(), ", first in entry [0]") {
				t.Errorf("Slipway found no duplicate: %v", problems)
			}
		})
	}
	for name, text := range acceptedCases() {
		t.Run("accepted: "+name, func(t *testing.T) {
			if err := server.apply(t, parse(t, text)[0]); err != nil {
				t.Errorf("the API server refused it: %v", err)
			}
			if problems := check(t, routerCRD, text); problems != nil {
				t.Errorf("Slipway refused it: %v", problems)
			}
		})
	}
}

// The objects are not valid otherwise, so only the verdicts on duplicates are compared.
func TestEveryListOfEveryServedKindIsKeyedAsInTheAPIServer(t *testing.T) {
	t.Parallel()
	server, published := connect(t, plane), publishedTypes(t, plane)
	delete(server.collections, schema.FromAPIVersionAndKind("example.org/v1", "Router")) // Another test has defined it.
	verdicts := map[bool]int{}
	for kind := range server.collections {
		s, ref := typeOf(published, kind)
		if s == nil {
			t.Fatalf("%s has no schema", kind)
		}
		for _, sample := range (sampler{s, map[string]bool{}}).samples(ref) {
			text, err := json.Marshal(sample)
			must(t, err)
			root := parse(t, string(text))[0].Set(tree.Text(kind.GroupVersion().String()), "apiVersion").
				Set(tree.Text(kind.Kind), "kind").Set(tree.Text("x"), "metadata", "name")
			err = server.apply(t, root)
			refused := strings.Contains(fmt.Sprint(err), "duplicate entries for key")
			verdicts[refused]++
			problems := check(t, "", string(root.AppendJSON(nil)))
			if strings.Contains(problems.Error(), ", first in entry [0]") != refused {
				t.Errorf("%s\nthe API server: %v\nSlipway: %v", root.AppendJSON(nil), err, problems)
			}
		}
	}
	t.Logf("%d kinds: %d objects with a duplicate key, %d with none", len(server.collections), verdicts[true], verdicts[false])
	if verdicts[true] < 100 || verdicts[false] < 100 {
		t.Error("too few lists were tried")
	}
}

// sampler makes values in which one list has two entries.
type sampler struct {
	schema *smd.Schema
	// entered holds the named types above the current one, since a type may contain itself.
	entered map[string]bool
}

// samples has, for each list in a type, one with equal entries, and one for each key field in which they can differ.
func (s sampler) samples(ref smd.TypeRef) (samples []any) {
	if name := ref.NamedType; name != nil {
		if s.entered[*name] || strings.HasPrefix(*name, "__untyped") {
			return nil
		}
		s.entered[*name] = true
		defer delete(s.entered, *name)
	}
	switch atom, _ := s.schema.Resolve(ref); {
	case atom.Map != nil:
		for _, field := range append(slices.Clone(atom.Map.Fields), smd.StructField{Name: "any", Type: atom.Map.ElementType}) {
			for _, inner := range s.samples(field.Type) {
				samples = append(samples, map[string]any{field.Name: inner})
			}
		}
	case atom.List != nil:
		entry := s.entry(atom.List, "")
		samples = append(samples, []any{entry, entry})
		for _, key := range atom.List.Keys {
			samples = append(samples, []any{entry, s.entry(atom.List, key)})
		}
		for _, inner := range s.samples(atom.List.ElementType) {
			if fields, ok := inner.(map[string]any); ok {
				maps.Copy(fields, entry.(map[string]any))
			}
			samples = append(samples, []any{inner})
		}
	}
	return samples
}

// entry has only the key fields, of which the named one has another value.
func (s sampler) entry(list *smd.List, changed string) any {
	atom, _ := s.schema.Resolve(list.ElementType)
	if atom.Map == nil {
		return s.scalar(list.ElementType, false)
	}
	entry := map[string]any{}
	for _, key := range list.Keys {
		field, _ := atom.Map.FindField(key)
		entry[key] = s.scalar(field.Type, key == changed)
	}
	return entry
}

func (s sampler) scalar(ref smd.TypeRef, other bool) any {
	number := 1
	if other {
		number = 2
	}
	if atom, _ := s.schema.Resolve(ref); atom.Scalar != nil && *atom.Scalar == smd.Numeric {
		return number
	}
	return fmt.Sprint("v", number)
}

func TestADuplicateIsReportedWithItsKeyAndBothLines(t *testing.T) {
	t.Parallel()
	const ports = `ports:
    - {port: 53, protocol: TCP}
    - {port: 53, protocol: UDP}
    - {port: 53}
`
	const want = `f:6: spec.ports[0]: first use of the key port=53, protocol="TCP", which entry [2] repeats
f:8: spec.ports[2]: duplicate key port=53, protocol="TCP" (the default), first in entry [0]; remove or change one of them`
	for _, kind := range []string{"apiVersion: v1\nkind: Service", "apiVersion: example.org/v1\nkind: Router"} {
		if got := check(t, routerCRD, kind+"\nmetadata: {name: x}\nspec:\n  "+ports).Sorted().Error(); got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

func TestTheMetadataOfAKindWithNoSchemaIsChecked(t *testing.T) {
	t.Parallel()
	for _, apiVersion := range []string{"example.net/v1", "apps/v1"} {
		text := withMetadata(object(apiVersion, "Unknown", "spec: {env: [{name: A}, {name: A}]}"), finalizerTwice)
		const want = `f:1: metadata.finalizers[1]: duplicate value "example.org/a", first in entry [0]; remove or change one of them`
		if got := check(t, "", text).Errors().Error(); got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

func TestAGivenCRDMayRepeatARuleSinceItIsNotApplied(t *testing.T) {
	t.Parallel()
	if problems := check(t, ruleCRD(ruleTwice), object("example.org/v1", "Rule", "p: 1")); problems != nil {
		t.Error(problems)
	}
}

func TestADuplicateKeyFromASecretIsNotShown(t *testing.T) {
	t.Parallel()
	env := pod("env: [{name: hunter2}, {name: hunter2}]", "")
	zones := router("zones: {hunter2: [hunter2, hunter2]}")
	for secret, text := range map[string]string{
		"/spec/containers/0/env/0/name": env,
		"/spec/containers/0/env/1/name": env,
		"/spec/containers/0/env/1":      env,
		"/spec/containers/0/env":        env,
		"/spec":                         env,
		"/spec/zones":                   zones,
		"/spec/tags/0":                  router("tags: [hunter2, hunter2]"),
	} {
		root := parse(t, text)[0]
		for pointer, node := range root.Walk() {
			node.Secret = pointer == secret
		}
		validator, _ := validate.New(parse(t, routerCRD))
		var problems v1.Problems
		validator.Check([]validate.Manifest{{Root: root}}, func(_ int, found v1.Problems) { problems.Merge(found) })
		got, err := json.Marshal(problems)
		must(t, err)
		if !saysDuplicate(string(got)) || strings.Contains(string(got), "hunter2") {
			t.Errorf("with a secret at %s: %s", secret, got)
		}
	}
}

func TestALongListOfDuplicatesIsReportedInPart(t *testing.T) {
	t.Parallel()
	problems := check(t, "", pod("env: ["+strings.Repeat("{name: A}, ", 5000)+"]", ""))
	if len(problems) == 0 || len(problems) > 101 {
		t.Errorf("got %d problems", len(problems))
	}
}

package folder_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/folder"
	"github.com/slipway-fleet/slipway/internal/kube/kustomizer"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/test/lab"
)

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  selector: {matchLabels: &labels {app: web}}
  template:
    metadata: {labels: *labels}
    spec:
      containers:
        - name: web
          image: example.org/web:1
          args: ["$(SERVICE)", "{{ .text }}"]
          envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: login}}]
`

const gadget = `apiVersion: example.org/v1
kind: Gadget
metadata: {name: g}
spec:
  settingsRef: {name: settings}
  parts: [{id: a, size: 1}, {id: b, size: 1}]
`

const gadgetSchema = `{"definitions": {"Gadget": {
  "x-kubernetes-group-version-kind": [{"group": "example.org", "version": "v1", "kind": "Gadget"}],
  "properties": {"spec": {"properties": {"parts": {"type": "array", "items": {"type": "object"},
    "x-kubernetes-patch-merge-key": "id", "x-kubernetes-patch-strategy": "merge"}}}}}}}`

func overlays() map[string]files {
	const resize = "patches: [{patch: '{apiVersion: example.org/v1, kind: Gadget, metadata: {name: g}, spec: {parts: [{id: b, size: 2}]}}'}]\n"
	return map[string]files{
		"bases, components, generators and patches": {
			"apps/base/kustomization.yml": "resources: [web.yaml]\nconfigMapGenerator: [{name: settings, literals: [a=b], files: [motd=motd.txt, logo.png]}]\n",
			"apps/base/web.yaml":          deployment,
			"apps/base/motd.txt":          "  indented  \n \n\ttabbed\n\n",
			"apps/base/logo.png":          "\x89PNG\r\n\x1a\n\x00\xff",
			"tls/Kustomization":           "kind: Component\nsecretGenerator: [{name: login, envs: [.env]}]\n",
			"tls/.env":                    "# A comment.\npassword=hunter2\n",
			"k/kustomization.yaml": `resources: [../apps/base]
components: [../tls]
namespace: shop
namePrefix: prod-
images: [{name: example.org/web, newTag: "2"}]
configMapGenerator: [{name: settings, behavior: merge, literals: [c=d]}]
replacements: [{path: copy.yaml}]
patches:
  - path: patches/replicas.yaml
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/paused, value: true}
`,
			"k/patches/replicas.yaml": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 3}}\n",
			"k/copy.yaml":             "source: {kind: Deployment}\ntargets: [{select: {kind: ConfigMap}, fieldPaths: [data.a]}]\n",
		},
		"deprecated fields": {
			"base/kustomization.yaml": "resources: [web.yaml, service.json]\n",
			"base/web.yaml":           deployment,
			"base/service.json":       `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}}`,
			"k/kustomization.yaml": `bases: [../base]
commonLabels: {tier: edge}
imageTags: [{name: example.org/web, newTag: "3"}]
secretGenerator: [{name: login, env: login.env}]
vars: [{name: SERVICE, objref: {apiVersion: v1, kind: Service, name: web}}]
patchesStrategicMerge: ["{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}"]
patchesJson6902: [{target: {group: apps, version: v1, kind: Deployment, name: web}, path: pause.json}]
`,
			"k/login.env":  "user=admin\n",
			"k/pause.json": `[{"op": "add", "path": "/spec/paused", "value": true}]`,
		},
		"built-in plugins": {
			"k/kustomization.yaml":       "resources: [web.yaml]\ngenerators: [generator.yaml]\ntransformers: [../plugins, '{apiVersion: builtin, kind: PrefixTransformer, metadata: {name: p}, prefix: x-, fieldSpecs: [{path: metadata/name}]}']\n",
			"k/web.yaml":                 deployment,
			"k/generator.yaml":           "{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: settings}, files: [a.txt]}\n",
			"k/a.txt":                    "text\n",
			"k/replicas.yaml":            "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 4}}\n",
			"plugins/kustomization.yaml": "resources: [patch.yaml]\n",
			"plugins/patch.yaml":         "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: replicas.yaml}\n",
		},
		"a schema of its own, and configurations": {
			"k/kustomization.yaml": "resources: [gadget.yaml]\nopenapi: {path: schema.json}\nconfigurations: [refs.yaml]\nconfigMapGenerator: [{name: settings}]\n" + resize,
			"k/gadget.yaml":        gadget,
			"k/schema.json":        gadgetSchema,
			"k/refs.yaml":          "nameReference: [{kind: ConfigMap, fieldSpecs: [{kind: Gadget, path: spec/settingsRef/name}]}]\n",
		},
		"no schema, while another build has one": {"k/kustomization.yaml": "resources: [gadget.yaml]\n" + resize, "k/gadget.yaml": gadget},
		"links within the fleet's folder": {
			"k/kustomization.yaml":             "resources: [base, ../k/alias.yaml]\n",
			"k/base":                           "-> ../deep/down/base",
			"k/alias.yaml":                     "-> real/a.yaml",
			"k/real/a.yaml":                    configMap("a"),
			"deep/down/base/kustomization.yml": "resources: [../more]\n",
			"deep/down/more/kustomization.yml": "resources: [b.yaml]\n",
			"deep/down/more/b.yaml":            configMap("b"),
		},
		"a generator's file with Windows line ends": {
			"k/kustomization.yaml": "configMapGenerator: [{name: scripts, files: [run.bat]}]\n", "k/run.bat": "\ufeff@echo off\r\nexit\r\n",
		},
	}
}

// kubectlKustomize returns the objects that kubectl prints.
func kubectlKustomize(t *testing.T, dir string) (objects []any, err error) {
	t.Helper()
	programs, err := lab.Kubernetes(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	printed, err := exec.CommandContext(t.Context(), filepath.Join(programs, "kubectl"), "kustomize", dir).Output()
	for _, chunk := range tree.Split(printed) {
		var object any
		if err := yaml.Unmarshal(chunk.Text, &object); err != nil {
			t.Fatal(err)
		}
		if object != nil {
			objects = append(objects, object)
		}
	}
	return objects, err
}

func TestAKustomizationGivesWhatKubectlDoes(t *testing.T) {
	t.Parallel()
	for name, overlay := range overlays() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := overlay.write(t, overlayGroup)
			want, err := kubectlKustomize(t, filepath.Join(dir, "k"))
			if err != nil || want == nil {
				t.Fatalf("kubectl gives %v, %v", want, err)
			}
			nodes, problems := folder.Read([]string{dir}, nil)
			printed, err := tree.Documents(nodes[0], nodes[1]) // As get prints it, and apply reads it again.
			if problems != nil || err != nil {
				t.Fatal(problems, err)
			}
			nodes, _ = document.Parse("printed.yaml", []byte(printed))
			got, problems := renderNodes(t, nodes)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%v\n-kubectl +slipway:\n%s", problems, diff)
			}
		})
	}
}

func TestPublicKustomizationsGiveWhatKubectlDoes(t *testing.T) {
	t.Parallel()
	top := os.Getenv("REAL_KUSTOMIZATIONS")
	if top == "" {
		t.Skip("REAL_KUSTOMIZATIONS does not name a folder of public repositories")
	}
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != "kustomization.yaml" {
			return err
		}
		t.Run(strings.TrimPrefix(path, top), func(t *testing.T) {
			dir := filepath.Dir(path)
			own := strings.NewReader(documentsWith(fmt.Sprintf("{name: g, kustomize: {dir: %q}}", dir)))
			nodes, problems := folder.Read([]string{"-", top}, own, top)
			if strings.Contains(problems.Error(), "nothing remote") {
				t.Skip(problems)
			}
			got, more := renderNodes(t, nodes)
			problems.Merge(more)
			want, err := kubectlKustomize(t, dir)
			if diff := cmp.Diff(want, got); diff != "" || problems.Failed() != (err != nil) {
				t.Errorf("kubectl: %v; slipway: %v\n-kubectl +slipway:\n%s", err, problems, diff)
			}
		})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheSameFolderGivesTheSameVersion(t *testing.T) {
	t.Parallel()
	const groups = overlayGroup + ", {name: plain, dir: plain}"
	stored := func(paths ...string) string {
		nodes, problems := folder.Read(paths, nil)
		if problems != nil {
			t.Fatal(problems)
		}
		return string(nodes[0].AppendJSON(nil))
	}
	clean := overlays()["bases, components, generators and patches"]
	clean["plain/a.yaml"] = configMap("plain")
	dir := clean.write(t, groups)
	want := stored(dir)
	if got := stored(filepath.Dir(dir)); got != want {
		t.Errorf("from the folder above:\n%s\nwant\n%s", got, want)
	}

	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, save := range map[string]func(name, text string) string{
		"a checkout on Windows": func(name, text string) string {
			if name == "apps/base/logo.png" {
				return text
			}
			return strings.ReplaceAll(text, "\n", "\r\n")
		},
		"UTF-16": func(name, text string) string {
			if strings.HasSuffix(name, ".yaml") || strings.HasSuffix(name, ".env") {
				text, _ = utf16.String(text)
			}
			return text
		},
	} {
		saved := files{}
		for path, text := range clean {
			saved[path] = save(path, text)
		}
		if got := stored(saved.write(t, groups)); got != want {
			t.Errorf("%s:\n%s\nwant\n%s", name, got, want)
		}
	}
}

func diamond(levels int) files {
	all := files{"k/kustomization.yaml": "resources: [../0]\n", fmt.Sprint(levels, "/kustomization.yaml"): "namePrefix: x\n"}
	for level := range levels {
		all[fmt.Sprint(level, "/kustomization.yaml")] = fmt.Sprintf("resources: [../%[1]d, ../%[1]d]\n", level+1)
	}
	return all
}

func TestABadKustomizationIsRefusedAtItsLine(t *testing.T) {
	t.Parallel()
	with := func(kustomization string, more ...string) files {
		all := files{"k/kustomization.yaml": kustomization, "k/a.yaml": configMap("a"), "../out/kustomization.yaml": "namePrefix: x\n", "../out/key": "hunter2"}
		for i := 0; i < len(more); i += 2 {
			all[more[i]] = more[i+1]
		}
		return all
	}
	const a, first, second = "resources: [a.yaml]\n", "k/kustomization.yaml:1: ", "k/kustomization.yaml:2: "
	aliases := "a0: &a0 [x, x]\n"
	for i := range 40 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	var copies, many string
	for i := range 40 {
		copies += fmt.Sprintf("{op: copy, from: /data, path: /data/x%d},", i)
	}
	for i := range 2001 {
		many += "---\n" + configMap(fmt.Sprint("c", i))
	}
	for name, c := range map[string]struct {
		files    files
		at, want string
	}{
		"a base outside":       {with("resources: [../../out]"), first, "outside the fleet's folder"},
		"a link to one":        {with("resources: [base]", "k/base", "-> ../../out"), first, "outside the fleet's folder"},
		"a link to a file":     {with("secretGenerator: [{name: s, files: [key]}]", "k/key", "-> ../../out/key"), first, "outside the fleet's folder"},
		"an overlay outside":   {files{"k": "-> ../out", "../out/kustomization.yaml": "namePrefix: x\n"}, "t.yaml:2: ", "outside the fleet's folder"},
		"an absolute path":     {with("secretGenerator: [{name: s, envs: [/out/key]}]"), first, "an absolute path"},
		"Git's own files":      {with("secretGenerator: [{name: s, files: [.git/config]}]", "k/.git/config", "x"), first, "a part of .git"},
		"a file beside":        {with("resources: [../b.yaml]", "b.yaml", configMap("b")), first, "only the files in and below"},
		"a repository":         {with(a + "components: [git@example.org:team/repo]"), second, "nothing remote"},
		"a remote patch":       {with(a + "patches: [{path: 'https://example.org/p.yaml'}]"), second, "nothing remote"},
		"a chart":              {with(a + "helmCharts: [{name: shop}]"), second, "does not run Helm"},
		"a function":           {with("transformers: [f.yaml]", "k/f.yaml", "apiVersion: example.org/v1\nkind: Run\nmetadata: {name: f}\n"), "k/f.yaml:2: ", "is a plugin or a function"},
		"a cycle":              {with("resources: [../b]", "b/kustomization.yaml", "resources: [../k]"), "b/kustomization.yaml:1: ", "in a cycle"},
		"a missing file":       {with("resources:\n- b.yaml"), second, "no such file"},
		"no kustomization":     {files{"k/a.txt": ""}, "t.yaml:2: ", "give the group a dir"},
		"an unknown field":     {with(a + "patchs: []"), second, `unknown field "patchs"`},
		"invalid YAML":         {with(a, "k/a.yaml", configMap("a")+"x: [hunter2\n"), "k/a.yaml:5: ", "invalid YAML"},
		"no name":              {with(a, "k/a.yaml", "\nkind: Secret\nstringData: {a: hunter2}\n"), "k/a.yaml:2: ", "needs a kind and metadata.name"},
		"an object twice":      {with("resources: [a.yaml, b.yaml]", "k/b.yaml", "\n"+configMap("a")), "k/b.yaml:2: ", "already registered"},
		"a patch for nothing":  {with(a+"patches: [{path: p.yaml}]", "k/p.yaml", configMap("hunter")), "k/p.yaml:1: ", "no resource matches"},
		"a wrong operation":    {with(a + "patches: [{target: {name: a}, patch: '[{\"op\": \"replace\", \"path\": \"/x/y\", \"value\": \"hunter2\"}]'}]"), second, "missing path"},
		"a wrong literal":      {with("secretGenerator: [{name: s, literals: [hunter2]}]"), first, "must be KEY=VALUE"},
		"nothing to merge":     {with(a + "secretGenerator: [{name: s, behavior: merge, literals: [a=hunter2]}]"), second, `no base has the Secret "s"`},
		"a typo in a base":     {with("resources: [web.yaml]\nnamePrefix: x-", "k/web.yaml", strings.Replace(deployment, "image:", "imgae:", 1)), "k/web.yaml:12: ", `"imgae"`},
		"a typo in a patch":    {with(a + "patches:\n- patch: |\n    kind: ConfigMap\n    apiVersion: v1\n    metadata: {name: a}\n    dta: {}\n"), "k/kustomization.yaml:7: ", `"dta"`},
		"aliases":              {with(a, "k/a.yaml", aliases), "k/a.yaml:", "exceed the limit"},
		"aliases in a patch":   {with(a + fmt.Sprintf("patches: [{patch: %q}]", aliases)), second, "exceed the limit"},
		"bases that multiply":  {diamond(40), "", "exceeds the limit of 1000 bases"},
		"too many objects":     {with(a, "k/a.yaml", many), first, "exceeds the limit of 2000 objects"},
		"copies that multiply": {with(a+"patches: [{target: {name: a}, path: p.yaml}]", "k/p.yaml", "# All.\n["+copies+"]"), first, "exceeding the limit"},
		"a schema with no end": {
			with(a+"crds: [c.json]", "k/c.json", `{"T": {"Schema": {"properties": {"kind": {}, "apiVersion": {}, "metadata": {"$ref": "T"}}}}}`),
			first, "exceeds the limit of 512 MiB",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, got := renderFolder(t, c.files.write(t, overlayGroup))
			if !strings.HasPrefix(got, c.at) || !strings.Contains(got, c.want) || strings.Contains(got, "\n") || strings.Contains(got, "hunter2") {
				t.Errorf("got %s\nwant only %s… %s", got, c.at, c.want)
			}
		})
	}
}

func TestAnAddressThatOnlyTheBuildMakesIsNotFetched(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was fetched", r.URL) }))
	defer server.Close()
	_, got := renderFolder(t, files{
		"k/kustomization.yaml": "resources: [a.yaml]\ntransformers: [../plugins]\n",
		"k/a.yaml":             configMap("a"),
		"plugins/plugin.yaml":  "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: a.yaml}\n",
		"plugins/kustomization.yaml": "resources: [plugin.yaml]\npatches:\n- target: {name: p}\n  patch: |\n" +
			"    - {op: replace, path: /path, value: '" + server.URL + "'}\n",
	}.write(t, overlayGroup))
	if !strings.Contains(got, "nothing remote is fetched") {
		t.Errorf("got %s", got)
	}
}

func TestTheLargeFilesOfFoldersCanGoByDigest(t *testing.T) {
	t.Parallel()
	large := configMap("a") + "#" + strings.Repeat("x", v1.MinReferencedFileBytes)
	nodes, problems := folder.Read([]string{files{
		"k/kustomization.yaml": "resources: [a.yaml]\nconfigMapGenerator: [{name: b, files: [b.bin]}]\n",
		"k/a.yaml":             large, "k/b.bin": "\x00" + large, "plain/c.yaml": large,
	}.write(t, overlayGroup+", {name: plain, dir: plain}")}, nil)
	var got []string
	for _, file := range v1.LargeTemplateFiles(nodes[0]) {
		got = append(got, file.Key)
	}
	if diff := cmp.Diff([]string{"a.yaml", "b.bin", "c.yaml"}, got); diff != "" {
		t.Error(problems, diff)
	}
}

func TestAValueThatIsCopiedFromASecretIsMarked(t *testing.T) {
	t.Parallel()
	dir := files{"k/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {url: 'db://u:x', plain: open}}", "k/s.yaml": `
{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: hunter2}}`, "k/kustomization.yaml": `
resources: [a.yaml, s.yaml]
replacements:
  - source: {kind: Secret, fieldPath: stringData.password}
    targets: [{select: {kind: ConfigMap}, fieldPaths: [data.url], options: {delimiter: ":", index: 2}}]`,
	}.write(t, "{name: g, kustomize: {dir: k}}")
	nodes, _ := folder.Read([]string{dir}, nil)
	set, _ := document.Decode(nodes)
	fleet := render.Prepare(set, render.Stored{}, render.Environment{Kustomize: kustomizer.New().Builder(t.Context())})
	rendered, problems := fleet.Clusters[0].Render(t.Context())
	if rendered == nil {
		t.Fatal(problems)
	}
	if copied := rendered.Groups[0].Objects[0]; fmt.Sprint(copied.Secrets) != "[/data/url]" {
		t.Errorf("%s has the secrets %v", copied.JSON, copied.Secrets)
	}
}

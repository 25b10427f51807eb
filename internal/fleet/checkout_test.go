package fleet_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet"
	"github.com/slipway-fleet/slipway/internal/fleet/folder"
)

// files are by their paths. A text that starts with "-> " makes a symbolic link. OUTSIDE stands for the folder above the repository.
type files map[string]string

func (all files) with(more files) files {
	joined := maps.Clone(all)
	maps.Copy(joined, more)
	return joined
}

// write returns the folder of a repository.
func (all files) write(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "repo")
	for name, text := range all {
		path := filepath.Join(dir, name)
		text = strings.ReplaceAll(text, "OUTSIDE", filepath.Dir(dir))
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(text, "-> "); isLink && err == nil {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(text), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// errorsOf reads the folder fleet.
func (all files) errorsOf(t *testing.T) string {
	t.Helper()
	dir := all.write(t)
	_, problems := fleet.ReadCheckout(t.Context(), fleet.Checkout{Dir: dir, Path: "fleet"})
	if strings.Contains(problems.Error(), dir) {
		t.Errorf("a message has the temporary folder: %v", problems)
	}
	return strings.ReplaceAll(problems.Errors().Error(), filepath.Dir(dir), "OUTSIDE")
}

// template has its spec on line 2.
func template(spec string) string {
	return "{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: t}, spec: {version: 1,\n" + spec + "}}\n"
}

const (
	configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
	chartYAML = "{apiVersion: v2, name: shop, version: 1.0.0}"
)

func asJSON(t *testing.T, nodes []*v1.Node) string {
	t.Helper()
	text, err := json.MarshalIndent(nodes, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheServerReadsWhatTheCLIWouldSend(t *testing.T) {
	t.Parallel()
	dir := files{
		".slipwayignore": "\uFEFFfleet/drafts/\r\n", "fleet/drafts/bad.yaml": "{", "fleet/.hidden.yaml": "{",
		"fleet/t.yaml": template(`groups: [{name: a, file: ..\shared\body.yaml}, {name: b, dir: linked, exclude: [skip.yaml]},
			{name: c, kustomize: {dir: k}}, {name: d, chart: {file: chart}}], license: {fromFile: license},
			infrastructure: {sections: [{module: {dir: ../module}}]}`),
		"shared/body.yaml": "\uFEFFa: b\r\n", "shared/license": "text\n", "fleet/license": "-> hop", "fleet/hop": "-> linked/../license",
		"fleet/linked": "-> ../shared/manifests", "shared/manifests/a.yaml": configMap, "shared/manifests/skip.yaml": configMap,
		"fleet/k/kustomization.yaml": "resources: [base]", "fleet/k/base": "-> ../../base",
		"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": configMap,
		"fleet/chart/Chart.yaml": chartYAML, "fleet/chart/templates/a.yaml": "-> ../../../base/a.yaml",
		"module/main.tf": "# main", "module/sub/a.tf": "# sub", "module/x.tfvars": "password", "module/.terraform/a": "",
	}.write(t)
	want, problems := folder.Read([]string{filepath.Join(dir, "fleet")}, nil)
	if problems != nil {
		t.Fatal(problems)
	}
	got, problems := fleet.ReadCheckout(t.Context(), fleet.Checkout{Dir: dir, Path: "./fleet/"})
	if problems != nil {
		t.Fatal(problems)
	}
	if diff := cmp.Diff(asJSON(t, want), asJSON(t, got)); diff != "" || !strings.Contains(asJSON(t, got), "# sub") {
		t.Errorf("the documents differ, or lack the module: %s", diff)
	}
	located, err := json.Marshal(v1.Locate(got[0]))
	if err != nil || strings.Contains(string(located), dir) || got[0].At.String() != "fleet/t.yaml:1" {
		t.Errorf("the positions are not relative to the repository: %s, %v", located, err)
	}
}

func TestTheExampleIsTheSameOnTheServer(t *testing.T) {
	t.Parallel()
	want, _ := folder.Read([]string{"../../examples/fleet"}, nil)
	got, _ := fleet.ReadCheckout(t.Context(), fleet.Checkout{Dir: "../../examples/fleet"})
	if diff := cmp.Diff(asJSON(t, want), asJSON(t, got)); diff != "" || len(got) == 0 {
		t.Errorf("%d documents: %s", len(got), diff)
	}
}

func TestAChartsFolderHasTheFilesThatHelmLoads(t *testing.T) {
	t.Parallel()
	dir := files{
		"fleet/t.yaml": template("groups: [{name: a, chart: {file: ../chart}}]"), "chart/Chart.yaml": "\uFEFF" + chartYAML,
		"chart/.helmignore": "*.bak\r\nci/\n/top.txt\n", "chart/a.bak": "a", "chart/ci/a": "a", "chart/top.txt": "a", "chart/files/top.txt": "a\r\n",
		"chart/.kept": "a", "chart/templates/.swap": "a", "chart/templates/a.yaml": configMap, "chart/templates.txt": "a",
		"chart/charts/sub": "-> ../../sub", "sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}", "chart/again": "-> files",
	}.write(t)
	nodes, problems := fleet.ReadCheckout(t.Context(), fleet.Checkout{Dir: dir, Path: "fleet"})
	if problems != nil {
		t.Fatal(problems)
	}
	encoded := nodes[0].Get("spec", "groups").Items[0].TextOf("chart", "archive")
	packed, err := archive.LoadArchiveFiles(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := loader.LoadDir(filepath.Join(dir, "chart"))
	if err != nil {
		t.Fatal(err)
	}
	var got, want []string
	for _, file := range packed {
		got = append(got, file.Name+": "+string(file.Data))
	}
	for _, file := range loaded.Raw {
		want = append(want, file.Name+": "+string(file.Data))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestNothingOutsideTheRepositoryCanBeNamedOrProbed(t *testing.T) {
	t.Parallel()
	outside := files{
		"../out/a.yaml": configMap, "../out/kustomization.yaml": "resources: [a.yaml]", "../out/Chart.yaml": chartYAML,
		"../.slipwayignore": "", "../slipway.lock": "{",
	}
	links := files{
		"fleet/.up": "-> ../../out", "fleet/.absolute": "-> OUTSIDE/out", "fleet/.chain": "-> .up", "fleet/.top": "-> ..", "fleet/.trick": "-> .top/../out",
		"fleet/t.yaml": template("groups: []"),
	}
	cases := map[string]files{}
	for _, way := range []string{"../../out", `..\..\out`, "OUTSIDE/out", ".up", ".absolute", ".chain", ".trick"} {
		for _, spec := range []string{
			"groups: [{file: 'X/a.yaml'}]", "helpers: {file: 'X/a.yaml'}", "patches: [{file: 'X/a.yaml'}]", "groups: [{dir: 'X'}]",
			"groups: [{kustomize: {dir: 'X'}}]", "groups: [{chart: {file: 'X'}}]", "values: {a: {fromFile: 'X/a.yaml'}}",
			"expect: {snapshot: 'X/a.yaml'}", "infrastructure: {sections: [{module: {dir: 'X'}}]}",
		} {
			spec = strings.ReplaceAll(spec, "X", way)
			cases[spec] = files{"fleet/t.yaml": template(spec)}
		}
	}
	const toFile = "-> OUTSIDE/out/a.yaml"
	chart := files{"fleet/t.yaml": template("groups: [{chart: {file: ../c}}]"), "c/Chart.yaml": chartYAML}
	maps.Copy(cases, map[string]files{
		"a document":         {"fleet/a.yaml": toFile},
		"a folder":           {"fleet/clusters": "-> ../../out"},
		"the ignore file":    {"fleet/.slipwayignore": toFile},
		"the lock":           {"fleet/t.yaml": template(shopIn("https://charts.example.org")), "fleet/slipway.lock": toFile},
		"a chart's file":     chart.with(files{"c/templates/a.yaml": toFile}),
		"a chart's ignores":  chart.with(files{"c/.helmignore": toFile}),
		"a manifest":         {"fleet/t.yaml": template("groups: [{dir: m}]"), "fleet/m/a.yaml": configMap, "fleet/m/more": "-> ../.up"},
		"a module's file":    {"fleet/t.yaml": template("infrastructure: {sections: [{module: {dir: ../m}}]}"), "m/a.tf": toFile},
		"a kustomize's base": {"fleet/t.yaml": template("groups: [{kustomize: {dir: k}}]"), "fleet/k/kustomization.yaml": "resources: [../.up]"},
	})
	for name, inside := range cases {
		present, absent := links.with(inside).with(outside).errorsOf(t), links.with(inside).errorsOf(t)
		if !strings.Contains(present, "outside the repository") || present != absent {
			t.Errorf("%s:\nwith the file: %s\nwithout it: %s", name, present, absent)
		}
	}
}

func TestWhatCannotBeReadSaysWhy(t *testing.T) {
	t.Parallel()
	valid := files{"fleet/t.yaml": template("groups: []")}
	chart := files{"fleet/t.yaml": template("groups: [{chart: {file: ../c}}]"), "c/Chart.yaml": chartYAML}
	const pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
	for want, all := range map[string]files{
		"the repository has no folder fleet":                  {"other/a": ""},
		"fleet/.slipwayignore: it exceeds the limit of 1 MiB": valid.with(files{"fleet/.slipwayignore": strings.Repeat("a\n", 1<<20)}),
		"fleet is a file":                                         {"fleet": ""},
		"the folder fleet is empty":                               {"fleet/.gitkeep": ""},
		"the folder fleet has no Slipway document":                {"fleet/README.md": "", "fleet/a.yaml": configMap},
		"read fleet: it is outside the repository":                {"fleet": "-> .."},
		"read fleet: it is a submodule":                           {"fleet/.git": ""},
		"fleet/more: it is a submodule":                           valid.with(files{"fleet/more/.git": ""}),
		"fleet/to: it is a submodule":                             valid.with(files{"sub/.git": "", "fleet/to": "-> ../sub/clusters"}),
		"charts/sub: it is a submodule":                           chart.with(files{"c/charts/sub/.git": ""}),
		"fleet/a.yaml: it is stored in Git LFS":                   valid.with(files{"fleet/a.yaml": pointer}),
		"fleet/a.yaml: too many levels of symbolic links":         valid.with(files{"fleet/a.yaml": "-> b", "fleet/b": "-> a.yaml"}),
		"fleet/a.yaml: no such file":                              valid.with(files{"fleet/a.yaml": "-> gone"}),
		"self: too many levels of symbolic links":                 chart.with(files{"c/self": "-> ."}),
		"read .git/config: it is a part of .git":                  {"fleet/t.yaml": template("helpers: {file: ../.git/config}"), ".git/config": ""},
		"fleet/t.yaml:2: a: fromEnv is refused":                   {"fleet/t.yaml": template("values: {a: {fromEnv: PATH}}")},
		"SOPS, or write {fromVault: PATH#KEY} or {keep: true}":    {"fleet/t.yaml": template("license: {fromEnv: PATH}")},
		"fleet/t.yaml:2: shop 1.0.0 is not pinned in fleet/slipw": {"fleet/t.yaml": template(shopIn("https://charts.example.org"))},
		"repo: the address is not a URL":                          {"fleet/t.yaml": template(shopIn("file:///charts"))},
	} {
		if got := all.errorsOf(t); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWhatNothingNeedsIsNoError(t *testing.T) {
	t.Parallel()
	all := files{
		"fleet/t.yaml": template("groups: []"), "fleet/self": "-> .", "fleet/.slipwayignore": "vendor/\nresult\n",
		"fleet/vendor/.git": "", "fleet/result": "-> OUTSIDE", "docs/.git": "", "fleet/logo.png": "version https://git-lfs.github.com/spec/v1\n",
	}
	if got := all.errorsOf(t); got != "" {
		t.Error(got)
	}
}

func TestLinksCannotMultiplyTheWork(t *testing.T) {
	t.Parallel()
	all := files{"fleet/t.yaml": template("groups: [{chart: {file: ../0}}]"), "0/Chart.yaml": chartYAML, "35/.helmignore": ""}
	for i := range 35 {
		all[fmt.Sprint(i, "/a")] = fmt.Sprint("-> ../", i+1)
		all[fmt.Sprint(i, "/b")] = fmt.Sprint("-> ../", i+1)
	}
	if got := all.errorsOf(t); !strings.Contains(got, "too many files") {
		t.Error(got)
	}
}

func TestSubchartsAreNotUnpackedOutsideTheLimitsOfRendering(t *testing.T) {
	t.Parallel()
	all := files{"fleet/t.yaml": template("groups: [{chart: {file: ../c}}]"), "c/Chart.yaml": chartYAML, "c/charts/sub.tgz": "no archive"}
	if got := all.errorsOf(t); got != "" {
		t.Errorf("it has opened the subchart: %s", got)
	}
}

func TestACancelledReadingReturnsNoDocuments(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	nodes, problems := fleet.ReadCheckout(ctx, fleet.Checkout{Dir: files{"t.yaml": template("groups: []")}.write(t)})
	if nodes != nil || !strings.Contains(problems.Error(), "canceled") {
		t.Error(nodes, problems)
	}
}

package helm_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/slipway-fleet/slipway/internal/cli"
	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/test/lab"
)

var plane *lab.ControlPlane

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "slipway" { // So each run of the command has an environment of its own.
		os.Exit(cli.Main())
	}
	os.Exit(lab.WithControlPlane(m, &plane))
}

// user has a home of their own, and installs releases in one namespace.
type user struct {
	*testing.T
	program, home, namespace string
	env                      []string
}

func newUser(t *testing.T, namespace string) *user {
	t.Parallel()
	home := t.TempDir()
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "KUBECONFIG=" + plane.Kubeconfig}
	program := filepath.Join(home, "slipway")
	self, err := os.Executable()
	if err == nil {
		err = os.Symlink(self, program)
	}
	if err != nil {
		t.Fatal(err)
	}
	return &user{t, program, home, namespace, env}
}

func (u *user) try(program string, args ...string) (stdout, stderr string, err error) {
	cmd := exec.CommandContext(u.Context(), program, args...)
	var out, errs bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = u.home, u.env, &out, &errs
	err = cmd.Run()
	return out.String(), errs.String(), err
}

func (u *user) run(program string, args ...string) string {
	u.Helper()
	stdout, stderr, err := u.try(program, args...)
	if err != nil {
		u.Fatalf("%s: %v\n%s%s", args, err, stdout, stderr)
	}
	return stdout
}

func (u *user) helmProgram() string {
	program, err := lab.Helm(u.Context())
	if err != nil {
		u.Fatal(err)
	}
	return program
}

func (u *user) helm(args ...string) {
	u.Helper()
	u.run(u.helmProgram(), append(args, "--namespace", u.namespace)...)
}

func (u *user) slipway(args ...string) string {
	u.Helper()
	return u.run(u.program, args...)
}

func (u *user) importTo(dir string, flags ...string) (report importer.Report) {
	u.Helper()
	text := u.slipway(append([]string{"import", "--kubeconfig", plane.Kubeconfig, "-n", u.namespace, "--out", dir, "-o", "json"}, flags...)...)
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		u.Fatal(err)
	}
	return report
}

// read returns all the files in a folder as one text.
func (u *user) read(dir string) (all string) {
	files := os.DirFS(filepath.Join(u.home, dir))
	_ = fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, _ error) error {
		content, _ := fs.ReadFile(files, name)
		all += string(content)
		return nil
	})
	return all
}

func (u *user) wantIn(text string, parts ...string) {
	u.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			u.Errorf("%q is not in\n%s", part, text)
		}
	}
}

func (u *user) writeChart(name string, withSubchart bool) {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
	files := fstest.MapFS{
		"Chart.yaml":  file("{apiVersion: v2, name: " + name + ", version: 1.0.0}"),
		"values.yaml": file("{size: 1, password: ''}"),
		"templates/all.yaml": file(`apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Values.name | default .Release.Name }}}
data: {size: "{{ .Values.size }}", revision: "{{ if .Values.counts }}{{ .Release.Revision }}{{ end }}"{{ if .Values.dated }}, at: "{{ now | date "2006-01-02" }}"{{ end }}}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
stringData: {password: {{ .Values.password | quote }}, session: {{ .Values.session | default (randAlpha 12) }}}
`),
	}
	if withSubchart {
		files["Chart.yaml"] = file("{apiVersion: v2, name: " + name + ", version: 1.0.0, dependencies: [{name: part, version: 1.0.0}]}")
		files["charts/part/Chart.yaml"] = file("{apiVersion: v2, name: part, version: 1.0.0}")
		files["charts/part/templates/part.yaml"] = file("{apiVersion: v1, kind: ConfigMap, metadata: {name: part}}")
	}
	if err := os.CopyFS(filepath.Join(u.home, name), files); err != nil {
		u.Fatal(err)
	}
}

func TestAReleaseIsRebuiltFromItsRecord(t *testing.T) {
	u := newUser(t, "rebuilt")
	u.writeChart("shop", false)
	u.helm("install", "store", "./shop", "--create-namespace", "--set", "size=2")
	u.helm("upgrade", "store", "./shop", "--set", "size=3,password=hunter2,dated=true")

	report := u.importTo("fleet")
	if len(report.NotCarried) > 0 || len(report.Secrets) != 1 || strings.Contains(u.read("fleet"), "hunter2") {
		t.Fatalf("want one secret that is in no file, and no note: %+v", report)
	}
	u.wantIn(report.Secrets[0].Command, "helm get values store -n rebuilt --revision 2", `getpath(["password"])`)
	u.env = append(u.env, report.Secrets[0].Variable+"=given")
	u.wantIn(u.slipway("render", "-f", "fleet"), `size: "3"`, "password: given", "name: store\n  namespace: rebuilt", "kind: Namespace")
}

func TestAnImportedReleaseIsTakenOverWithoutAChange(t *testing.T) {
	u := newUser(t, "takeover")
	u.writeChart("shop", false)
	u.helm("install", "store", "./shop", "--create-namespace", "--set", "size=2,password=hunter2,session=fixed")
	live := func() string {
		return u.run(filepath.Join(plane.Programs, "kubectl"), "get", "configmap/store", "secret/store", "namespace/"+u.namespace,
			"-n", u.namespace, "-o", "jsonpath={.items[*]['metadata.uid','metadata.labels.name','data']}")
	}
	before := live()
	report := u.importTo("fleet")

	server := &lab.Installation{Program: u.program, Dir: u.home}
	t.Cleanup(server.Stop)
	if err := server.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	u.env = append(append(u.env, server.Env...), report.Secrets[0].Variable+"=hunter2")
	u.slipway("apply", "-f", "fleet", "--yes")
	if _, err := server.StartAgent(t.Context(), report.Clusters[0], plane); err != nil {
		t.Fatal(err)
	}
	u.slipway("wait", "cluster", report.Clusters[0]+"/store", "--timeout", "2m")
	if after := live(); after != before || !strings.Contains(before, `"size":"2"`) {
		t.Errorf("the objects were %s, and are %s", before, after)
	}
}

func TestSubchartsComeFromAnArchiveOrARepository(t *testing.T) {
	u := newUser(t, "subcharts")
	u.writeChart("plain", false)
	u.writeChart("umbrella", true)
	u.helm("install", "plain", "./plain", "--create-namespace")
	u.helm("install", "umbrella", "./umbrella")
	u.wantIn(u.importTo("without").NotCarried[0].Message, "lacks the subcharts part", "--charts")

	u.helm("package", "umbrella", "-d", "archives")
	u.importTo("archived", "--charts", "archives")
	u.wantIn(u.slipway("render", "-f", "archived"), "name: part\n  namespace: subcharts")

	server := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(u.home, "archives"))))
	defer server.Close()
	u.helm("repo", "index", "archives")
	u.helm("repo", "add", "own", server.URL)
	if notes := u.importTo("listed").NotCarried; len(notes) > 0 {
		t.Errorf("got the notes %+v", notes)
	}
	u.wantIn(u.read("listed/templates/umbrella"), "repo: "+server.URL)

	// With the archive in Helm's cache, the repository need not answer.
	u.helm("upgrade", "umbrella", "own/umbrella")
	server.Close()
	u.importTo("cached")
	u.wantIn(u.read("cached/templates/umbrella"), "repo: "+server.URL)
}

func TestAReleaseThatIsNotAsRecordedIsTurnedOff(t *testing.T) {
	u := newUser(t, "doubtful")
	u.writeChart("shop", false)
	u.helm("install", "failed", "./shop", "--create-namespace", "--set", "size=2")
	for _, name := range []string{"failed", "never"} {
		if _, _, err := u.try(u.helmProgram(), "upgrade", "--install", name, "./shop", "-n", u.namespace, "--set", "size=9,name=Not_A_Name"); err == nil {
			t.Fatal("Helm took an invalid name")
		}
	}
	u.helm("install", "differs", "./shop")
	u.helm("upgrade", "differs", "./shop", "--set", "counts=true")

	report := u.importTo("fleet")
	u.wantIn(report.Text(),
		"sh.helm.release.v1.failed.v2: Helm release doubtful/failed: revision 2 is failed",
		"Helm release doubtful/never: no revision is deployed",
		"ConfigMap differs at /data/revision; compare helm get manifest")
	u.wantIn(u.read("fleet/templates/failed"), "size: 2")
	if len(report.Addons) != 2 || slices.ContainsFunc(report.Addons, func(a importer.Addon) bool { return a.TurnedOff == nil }) {
		t.Errorf("want two add-ons that are turned off: %+v", report.Addons)
	}
}

func TestContextsShareAnAddonAndOneThatFailsStopsAll(t *testing.T) {
	u := newUser(t, "contexts")
	u.writeChart("shop", false)
	u.helm("install", "shop", "./shop", "--create-namespace")
	kubectl := func(args ...string) string { return u.run(filepath.Join(plane.Programs, "kubectl"), args...) }
	own := filepath.Join(u.home, "kubeconfig")
	if err := os.WriteFile(own, []byte(kubectl("config", "view", "--raw")), 0o600); err != nil {
		t.Fatal(err)
	}
	u.env = append(u.env, "KUBECONFIG="+own)
	for _, name := range []string{"oslo", "bergen"} {
		kubectl("config", "set-context", name,
			"--cluster", kubectl("config", "view", "-o", "jsonpath={.clusters[0].name}"), "--user", kubectl("config", "view", "-o", "jsonpath={.users[0].name}"))
	}
	kubectl("config", "set-context", "broken", "--cluster", "none")

	u.wantIn(u.slipway("import", "--context", "oslo", "--context", "bergen", "-n", u.namespace, "--out", "fleet"), "contexts/shop  bergen, oslo")
	_, stderr, err := u.try(u.program, "import", "--context", "oslo", "--context", "broken", "-n", u.namespace, "--out", "none")
	u.wantIn(stderr, "context broken: ", "Nothing was written")
	if err == nil || u.read("none") != "" {
		t.Errorf("got %v, want a failure that writes nothing", err)
	}
}

func TestPublicChartsRenderAsHelmHasRecordedThem(t *testing.T) {
	if lab.ChartsFolder() == "" {
		t.Skip("set REAL_CHARTS to a folder with the public charts")
	}
	u := newUser(t, "public")
	install := func(name, archive, values string) {
		u.helm("install", name, filepath.Join(lab.ChartsFolder(), archive), "--create-namespace", "--no-hooks", "--set", values)
	}
	install("db", "postgresql-16.7.27.tgz", "auth.username=app,auth.password=hunter2,tls.enabled=true,tls.autoGenerated=true")
	install("dns", "external-dns-1.17.0.tgz", "txtOwnerId=oslo")
	install("ingress", "ingress-nginx-4.12.7.tgz", "controller.replicaCount=2,controller.admissionWebhooks.enabled=false")
	u.wantIn(u.importTo("recorded").NotCarried[0].Message, "lacks the subcharts common")

	report := u.importTo("fleet", "--charts", filepath.Join(lab.ChartsFolder(), "postgresql-16.7.27.tgz"))
	if len(report.Addons) != 3 || len(report.NotCarried) > 0 || len(report.Secrets) != 1 {
		t.Fatalf("want three add-ons, one secret and no note:\n%s", report.Text())
	}
	u.env = append(u.env, report.Secrets[0].Variable+"=given")
	u.slipway("lint", "-f", "fleet")
}

func TestAPublicChartThatReadsTheClockStaysOn(t *testing.T) {
	if lab.ChartsFolder() == "" {
		t.Skip("set REAL_CHARTS to a folder with the public charts")
	}
	u := newUser(t, "clock")
	archive := filepath.Join(lab.ChartsFolder(), "argo-cd-8.0.0.tgz")
	u.helm("install", "argo", archive, "--create-namespace", "--no-hooks",
		"--set", "crds.install=false,configs.secret.argocdServerAdminPassword=hunter2")
	if report := u.importTo("fleet", "--charts", archive); len(report.Addons) != 1 || len(report.NotCarried) > 0 {
		t.Errorf("want one add-on and no note:\n%s", report.Text())
	}
}

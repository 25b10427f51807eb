package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/slipway-fleet/slipway/test/lab"
)

const cloudPassword = "a password of the cloud"

// cloud is a server that runs real tofu, on a module that keeps its resources in a folder.
type cloud struct {
	site
	flags          []string
	dir, templates string
	// plane is the cluster that the module hands out.
	plane *lab.ControlPlane
}

func newCloud(t *testing.T, plane *lab.ControlPlane) cloud {
	flags, err := lab.TofuFlags(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	flags = append(flags, "--agent-image-name", "example.org/slipway:1", "--tofu-env", "CLOUD_REGION=north")
	flags = append(flags, "--task-lease", "10s", "--sweep-interval", "500ms")
	c := cloud{flags: flags, dir: t.TempDir(), templates: t.TempDir(), site: newStoppedSite(t), plane: plane}
	c.ok(c.Start(t.Context(), flags...))
	c.ok(os.CopyFS(c.templates, os.DirFS("testdata/managed")))
	c.file("password", cloudPassword)
	return c
}

// declare returns the arguments that apply the cluster with some values.
func (c cloud) declare(values string, flags ...string) []string {
	file := c.file("cluster.yaml", fmt.Sprintf(`{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: north}, spec: {template: {name: managed, version: 1},
		values: {cloud: %q, password: {fromFile: password}, kubeconfig: {fromFile: %q}, %s}}}`, c.dir, c.plane.Kubeconfig, values))
	return append([]string{"apply", "--yes", "-f", c.templates, "-f", file}, flags...)
}

func (c cloud) has(file string) bool {
	_, err := os.Stat(filepath.Join(c.dir, file))
	return err == nil
}

func (c cloud) disk() string { return c.read(filepath.Join(c.dir, "disk")) }

func (s site) contains(text string, wants ...string) string {
	s.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			s.Fatalf("%q is not in:\n%s", want, text)
		}
	}
	return text
}

func (s site) eventually(what string, holds func() bool) {
	s.Helper()
	if !lab.Eventually(holds) {
		s.Fatalf("it is still not so that %s", what)
	}
}

// awaitMachines waits until a cluster's tasks have ended, and returns the log of the last.
func (s site) awaitMachines(cluster, want string) string {
	s.Helper()
	var got string
	s.eventually("the tasks have ended", func() bool {
		got = string(s.status(cluster).Infrastructure)
		return !slices.Contains([]string{"New", "Creating", "Changing", "Deleting"}, got)
	})
	log := s.slipway("cluster", "logs", cluster)
	if got != want {
		s.Fatalf("the machines are %s, want %s:\n%s", got, want, log)
	}
	return log
}

func (s site) openPlan(cluster string) string {
	return s.status(cluster).OpenPlan
}

// installedAgent runs the agent that a driver has installed, with the token that it has left: the node runs no container.
func (s site) installedAgent(cluster string, in *lab.ControlPlane) {
	s.Helper()
	s.expect(in, "deployment slipway-agent -n slipway-system", ".spec.template.spec.containers[0].image", "example.org/slipway:1")
	s.eventually("the agent's pod runs", func() bool {
		pods := s.get(in, "pods -n slipway-system", `.items[?(@.status.phase=="Running")].spec.containers[*].args`)
		return strings.Contains(pods, `"--server=`+s.URL+`"`)
	})
	s.file(cluster+".token", s.kubectl(in, "get", "secret", "slipway-agent", "-n", "slipway-system", "-o", "go-template={{.data.token | base64decode}}"))
	s.agent(cluster, in)
}

func TestTheLifeOfAManagedCluster(t *testing.T) {
	parallel(t)
	c := newCloud(t, ownCluster(t))
	var seen strings.Builder
	see := func(text string, wants ...string) { c.Helper(); seen.WriteString(c.contains(text, wants...)) }

	c.edit(filepath.Join(c.templates, "template.yaml"), " note: {{", " nose: {{")
	see(c.exits(1, c.declare("")...), `is named "nose"`)
	c.edit(filepath.Join(c.templates, "template.yaml"), " nose: {{", " note: {{")

	const note = `${file("/etc/hostname")} %{ if }`
	values := fmt.Sprintf("note: %q, ", note)
	see(c.slipway(c.declare(values)...), "+ local_file disk", "apply OpenTofu's plan of 3 changes")
	see(c.awaitMachines("north", "Ready"), "Apply complete! Resources: 3 added", "signed in with")
	c.installedAgent("north", c.plane)
	c.slipway("wait", "cluster", "north", "--timeout", "1m")
	c.expect(c.plane, "configmap managed -n default", ".data.size", "small")
	if got := gjson.Get(c.slipway("cluster", "state", "north"), `resources.#(name=="note").instances.0.attributes.input.value`).Str; got != note {
		t.Errorf("a value was read as an expression: %q", got)
	}
	if environment := c.contains(c.read(filepath.Join(c.dir, "environment")), "CLOUD_PASSWORD="+cloudPassword, "CLOUD_REGION=north"); strings.Contains(environment, "SLIPWAY_") {
		t.Errorf("the module has seen the server's environment:\n%s", environment)
	}

	c.contains(c.slipway("cluster", "join", "north"), "image: example.org/slipway:1")

	t.Log("the same again changes nothing, and a check finds nothing")
	see(c.slipway(c.declare(values)...), "No changes.")
	c.kubectl(c.plane, "delete", "resourcequota", "slipway-agent", "-n", "slipway-system") // An older Slipway made none.
	see(c.exits(0, "cluster", "check", "north"), "Plan: 0 to add, 0 to change, 0 to destroy", "Succeeded")
	if c.awaitMachines("north", "Ready"); c.openPlan("north") != "" {
		t.Fatal("the check has raised a plan")
	}

	t.Log("an update needs no approval")
	see(c.slipway(c.declare("note: second", "--wait")...), "~ terraform_data note")

	t.Log("a replacement waits for one, and then the saved plan is applied")
	see(c.exits(3, c.declare("note: second, size: large")...), "local_file disk", "content cannot be updated", "waits for approval")
	if c.disk() != "small" {
		t.Fatal("the disk was replaced with no approval")
	}
	c.slipway("approve", c.openPlan("north"), "--wait")
	log := c.awaitMachines("north", "Ready")
	if see(log, "1 added, 0 changed, 1 destroyed"); c.disk() != "large" || strings.Contains(log, "plan again") {
		t.Fatalf("the disk is %s after:\n%s", c.disk(), log)
	}

	t.Log("drift raises a plan")
	c.ok(os.Remove(filepath.Join(c.dir, "disk")))
	see(c.slipway("plan", "-f", c.declare("note: third, size: large")[5]), "DESTRUCTIVE create: the one in the state is not found")
	see(c.exits(0, "cluster", "check", "north"), "create local_file disk")
	if c.awaitMachines("north", "PendingChanges"); c.has("disk") {
		t.Fatal("a check has changed something")
	}
	c.slipway("approve", c.openPlan("north"), "--wait")
	if c.awaitMachines("north", "Ready"); c.disk() != "large" {
		t.Fatal("the drift is not mended")
	}

	if strings.Contains(seen.String(), cloudPassword) || strings.Contains(seen.String(), "client-key-data") {
		t.Errorf("a secret was shown:\n%s", &seen)
	}
	c.ok(filepath.WalkDir(filepath.Join(c.Dir, "data"), func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && regexp.MustCompile(cloudPassword+`|"lineage"`).MatchString(c.read(path)) {
			t.Errorf("%s holds a secret or the state in the clear", path)
		}
		return err
	}))

	if log := c.contains(c.exits(0, "delete", "cluster", "north", "--destroy"), "3 destroyed"); strings.Contains(log, "second") {
		t.Errorf("the log quotes an attribute, which might have come from a secret:\n%s", log)
	}
	if c.has("disk") || c.read(filepath.Join(c.dir, "logins")) != "once\n" {
		t.Error("the disk is left, or a resource was made twice")
	}
}

func TestAnApplyOutlivesAKillAndAsksAgainBeforeItDestroys(t *testing.T) {
	parallel(t)
	c := newCloud(t, ownCluster(t))
	release := c.startSlowApply()
	c.Server.Kill()
	c.ok(c.Start(t.Context(), c.flags...))

	c.contains(c.awaitMachines("north", "CreationFailed"), "the task is resumed", "unlock the state", "storing the state that the last apply has left",
		"plan again", "would now replace null_resource slow[0], which nobody has approved")
	plan := c.openPlan("north")
	c.contains(c.slipway("describe", "plan", plan), "an apply has left it half made")
	release()
	c.slipway("approve", plan)
	c.contains(c.awaitMachines("north", "Ready"), "1 added, 0 changed, 1 destroyed")
	c.expectLogins(1)
	c.slipway("delete", "cluster", "north", "--forget")
	c.contains(c.slipway("cluster", "state", "north"), "null_resource")
}

func TestOnlyAnAdminBringsANewModule(t *testing.T) {
	parallel(t)
	c := newCloud(t, nil) // It declares no cluster.
	admin, author := c.Env, append(slices.Clone(c.Env), "SLIPWAY_TOKEN="+c.slipway("token", "create", "author", "--role", "author"))
	c.Env = author
	for _, command := range []string{"plan", "apply"} {
		c.contains(c.exits(1, command, "-f", c.templates), "has a new module, which would run on the server")
	}
	c.Env = admin
	c.slipway("apply", "--yes", "-f", c.templates)

	c.Env = author
	c.edit(filepath.Join(c.templates, "template.yaml"), "version: 1", "version: 2")
	c.slipway("apply", "--yes", "-f", c.templates)
	c.edit(filepath.Join(c.templates, "template.yaml"), "version: 2", "version: 3")
	c.edit(filepath.Join(c.templates, "module/main.tf"), "echo once", "echo twice")
	c.contains(c.exits(1, "apply", "--yes", "-f", c.templates), "has a new module")
}

func TestAPinnedModuleIsFetchedAsItWasPinned(t *testing.T) {
	parallel(t, 1)
	c := newCloud(t, planes[1])
	module := filepath.Join(c.templates, "module")
	git := func(args ...string) string {
		out, err := exec.Command("git", append([]string{"-C", module, "-c", "user.name=test", "-c", "user.email=test@example.org"}, args...)...).Output()
		c.ok(err)
		return strings.TrimSpace(string(out))
	}
	git("init")
	git("add", ".")
	git("commit", "-m", "Begin")
	commit := git("rev-parse", "HEAD")
	git("archive", "-o", "../module.zip", commit)
	c.edit(filepath.Join(module, "main.tf"), "content  = var.size", `content  = "a later commit"`)
	git("commit", "-am", "Go on")
	files := httptest.NewServer(http.FileServer(http.Dir(c.templates)))
	defer files.Close()

	last := "dir: module"
	pin := func(source string) []string {
		c.edit(filepath.Join(c.templates, "template.yaml"), last, "source: "+strconv.Quote(source))
		last = "source: " + strconv.Quote(source)
		return append([]string{"plan"}, c.declare("")[2:]...)
	}
	archive := files.URL + "/module.zip?checksum=sha256:"
	c.contains(c.exits(1, pin(archive+strings.Repeat("0", 64))...), "Checksums did not match")
	c.contains(c.exits(0, pin(fmt.Sprintf("%s%x", archive, sha256.Sum256([]byte(c.read(filepath.Join(c.templates, "module.zip"))))))...), "+ local_file disk")
	pin("git::file://" + module + "?ref=" + commit)
	c.slipway(c.declare("")...)
	if c.awaitMachines("north", "Ready"); c.disk() != "small" {
		t.Errorf("the disk holds %q", c.disk())
	}
}

func TestTheModuleOfTheAWSExampleIsValid(t *testing.T) {
	parallel(t)
	s := site{T: t}
	tofu, err := lab.Tofu(t.Context())
	s.ok(err)
	mirror, err := lab.Provider(t.Context(), "aws", "6.46.0")
	s.ok(err)
	dir := t.TempDir()
	s.ok(os.CopyFS(dir, os.DirFS("../../examples/aws/templates/aws/module")))
	for _, args := range [][]string{{"fmt", "-check", "-diff"}, {"init", "-plugin-dir", mirror}, {"validate"}} {
		cmd := exec.CommandContext(t.Context(), tofu, args...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("tofu %s: %v\n%s", args[0], err, out)
		}
	}
}

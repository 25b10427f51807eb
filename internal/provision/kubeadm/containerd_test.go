package kubeadm

import (
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

func expectFile(t *testing.T, files map[string]file, path string, parts ...string) {
	t.Helper()
	rest := files[path].content
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Errorf("%q is not in its place in %s:\n%s", part, path, files[path].content)
		}
	}
}

func filesFor(t *testing.T, want *blueprint.Blueprint, own string, standardCNI bool) map[string]file {
	t.Helper()
	files, err := containerdFiles(want, own, "pause:1", standardCNI)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestAHostKeepsItsOwnContainerdSettings(t *testing.T) {
	want := &blueprint.Blueprint{Registry: blueprint.Registry{Auths: map[string]string{"r.example.org": "dTpw"}}}
	for own, parts := range map[string][]string{
		`disabled_plugins = ["cri", "zfs"]`:   {"['io.containerd.snapshotter.v1.zfs']", "version = 2", "sandbox_image = 'pause:1'", "SystemdCgroup = true", "auth = 'dTpw'"},
		"version = 3\nroot = '/data/runtime'": {"root = '/data/runtime'", "sandbox = 'pause:1'", "'io.containerd.cri.v1.runtime'.containerd.runtimes.runc.options]"},
	} {
		expectFile(t, filesFor(t, want, own, true), containerdConfig, parts...)
	}
}

func TestDockerHubsCredentialsAreUnderTheHostThatContainerdCalls(t *testing.T) {
	for _, name := range []string{"docker.io", "index.docker.io", "registry-1.docker.io"} {
		want := &blueprint.Blueprint{Registry: blueprint.Registry{Auths: map[string]string{name: "dTpw"}}}
		expectFile(t, filesFor(t, want, "", true), containerdConfig, "configs.'registry-1.docker.io'.auth]\nauth = 'dTpw'")
	}
}

func TestAHostsMirrorsMoveToFilesBesideTheClustersRegistry(t *testing.T) {
	const own = `version = 2
[plugins."io.containerd.grpc.v1.cri".registry]
mirrors."docker.io".endpoint = ["https://z.example.org", "https://a.example.org/v2/hub"]
configs."z.example.org".tls.ca_file = "/etc/z.crt"`
	want := &blueprint.Blueprint{Registry: blueprint.Registry{Plain: true}}
	want.Cluster.ImageRepository = "r.example.org:5000/k8s"
	files := filesFor(t, want, own, true)
	if config := files[containerdConfig].content; strings.Contains(config, "mirrors") || strings.Contains(config, "tls") {
		t.Errorf("containerd refuses these beside config_path:\n%s", config)
	}
	expectFile(t, files, "/etc/containerd/certs.d/docker.io/hosts.toml",
		"https://z.example.org", "ca = '/etc/z.crt'", "https://a.example.org/v2/hub", "override_path = true")
	expectFile(t, files, "/etc/containerd/certs.d/r.example.org:5000/hosts.toml", "server = 'http://r.example.org:5000'")
	expectFile(t, filesFor(t, &blueprint.Blueprint{}, own, true), containerdConfig, "mirrors.'docker.io'")
}

func TestDebiansFolderForPluginsGivesWayToTheStandardOne(t *testing.T) {
	const debian = "version = 2\n[plugins.'io.containerd.grpc.v1.cri'.cni]\nbin_dir = '/usr/lib/cni'"
	want := &blueprint.Blueprint{}
	expectFile(t, filesFor(t, want, debian, true), containerdConfig, "bin_dir = '/opt/cni/bin'")
	expectFile(t, filesFor(t, want, debian, false), containerdConfig, "bin_dir = '/usr/lib/cni'")
	expectFile(t, filesFor(t, want, strings.Replace(debian, "/usr/lib", "/own", 1), true), containerdConfig, "bin_dir = '/own/cni'")
}

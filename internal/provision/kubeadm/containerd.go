package kubeadm

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/slipway-fleet/slipway/internal/blueprint"
)

const containerdConfig = "/etc/containerd/config.toml"

// table is one of TOML's.
type table = map[string]any

// within returns the table that keys lead to, and makes those that are missing.
func within(t table, keys ...string) table {
	for _, key := range keys {
		inner, ok := t[key].(table)
		if !ok {
			inner = table{}
			t[key] = inner
		}
		t = inner
	}
	return t
}

// containerdFiles returns the host's own configuration with what Kubernetes needs set in it. The rest stays, since it may be what makes that host work.
func containerdFiles(want *blueprint.Blueprint, own, pause string) (map[string]file, error) {
	config := table{}
	if err := toml.Unmarshal([]byte(own), &config); err != nil {
		return nil, fmt.Errorf("read %s: %w", containerdConfig, err)
	}
	disabled, _ := config["disabled_plugins"].([]any) // The official package turns Kubernetes' interface off.
	config["disabled_plugins"] = slices.DeleteFunc(append([]any{}, disabled...), func(name any) bool { return strings.Contains(fmt.Sprint(name), "cri") })

	var runtime, images table
	if version, _ := config["version"].(int64); version >= 3 {
		runtime, images = within(config, "plugins", "io.containerd.cri.v1.runtime"), within(config, "plugins", "io.containerd.cri.v1.images")
		within(images, "pinned_images")["sandbox"] = pause
	} else {
		runtime = within(config, "plugins", "io.containerd.grpc.v1.cri")
		config["version"], runtime["sandbox_image"], images = 2, pause, runtime
	}
	runc := within(runtime, "containerd", "runtimes", "runc")
	runc["runtime_type"], within(runc, "options")["SystemdCgroup"] = cmp.Or[any](runc["runtime_type"], "io.containerd.runc.v2"), want.CgroupDriver() == "systemd"
	for host, auth := range want.Registry.Auths {
		within(images, "registry", "configs", host, "auth")["auth"] = auth
	}

	files := map[string]file{}
	if registry := want.Registry; registry.Plain || registry.CA != "" {
		folders, _ := within(images, "registry")["config_path"].(string)
		folders = cmp.Or(folders, "/etc/containerd/certs.d")
		within(images, "registry")["config_path"] = folders
		host := strings.Split(want.Cluster.ImageRepository, "/")[0]
		folder, hosts, entry := path.Join(strings.Split(folders, ":")[0], host), table{"server": "https://" + host}, table{"capabilities": []string{"pull", "resolve"}}
		if registry.Plain {
			hosts["server"] = "http://" + host
		} else {
			entry["ca"], files[folder+"/ca.crt"] = folder+"/ca.crt", plain(registry.CA)
		}
		hosts["host"] = table{fmt.Sprint(hosts["server"]): entry}
		text, _ := toml.Marshal(hosts) // It holds only text.
		files[folder+"/hosts.toml"] = plain(string(text))
	}
	text, err := toml.Marshal(config)
	files[containerdConfig] = file{"600", string(text)}
	return files, err
}

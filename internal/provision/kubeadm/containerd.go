package kubeadm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

const (
	containerdConfig = "/etc/containerd/config.toml"
	// Network plugins install their programs in standardCNI. Debian's containerd looks in debianCNI.
	standardCNI, debianCNI = "/opt/cni/bin", "/usr/lib/cni"
)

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
func containerdFiles(want *blueprint.Blueprint, own, pause string, useStandardCNI bool) (map[string]file, error) {
	config := table{}
	if err := toml.Unmarshal([]byte(own), &config); err != nil {
		return nil, fmt.Errorf("read %s: %w", containerdConfig, err)
	}
	qualifyPlugins(config)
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
	if cni, ok := runtime["cni"].(table); ok && useStandardCNI {
		if cni["bin_dir"] == debianCNI {
			cni["bin_dir"] = standardCNI
		}
		if folders, _ := cni["bin_dirs"].([]any); slices.Contains(folders, any(debianCNI)) && !slices.Contains(folders, any(standardCNI)) {
			cni["bin_dirs"] = append([]any{standardCNI}, folders...)
		}
	}
	files := registryFiles(want, images)
	text, err := toml.Marshal(config)
	files[containerdConfig] = file{"600", string(text)}
	return files, err
}

// qualifyPlugins gives plugins their full names. Version 1 of the configuration has short ones, which later versions refuse.
func qualifyPlugins(config table) {
	types := map[string]string{
		"cri": "grpc.v1", "cgroups": "monitor.v1", "linux": "runtime.v1", "task": "runtime.v2", "scheduler": "gc.v1", "bolt": "metadata.v1",
		"opt": "internal.v1", "restart": "internal.v1", "tracing": "internal.v1", "otlp": "tracing.processor.v1",
		"diff-service": "service.v1", "tasks-service": "service.v1", "aufs": "snapshotter.v1", "btrfs": "snapshotter.v1",
		"devmapper": "snapshotter.v1", "native": "snapshotter.v1", "overlayfs": "snapshotter.v1", "zfs": "snapshotter.v1",
	}
	plugins, _ := config["plugins"].(table)
	for short, kind := range types {
		full := "io.containerd." + kind + "." + short
		if settings, ok := plugins[short]; ok {
			plugins[full] = settings
			delete(plugins, short)
		}
		for _, key := range []string{"disabled_plugins", "required_plugins"} {
			names, _ := config[key].([]any)
			if i := slices.Index(names, any(short)); i >= 0 {
				names[i] = full
			}
		}
	}
}

// needsStandardCNI reports whether containerd is to look for CNI plugins in the standard folder. A cluster that was built with
// Debian's folder may have a network plugin that installs itself there. So it changes only if a node's plugin is not found.
func (r *run) needsStandardCNI() bool {
	return r.state.StandardCNI || r.built == nil || len(r.pick(member, func(h *host) bool { return h.facts.has("only-standard-cni") })) > 0
}

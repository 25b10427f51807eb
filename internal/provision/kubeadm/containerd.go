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
	standardCNI = "/opt/cni/bin"
	debianCNI   = "/usr/lib/cni"
)

// table is a TOML table.
type table = map[string]any

// within returns the nested table at keys, and creates any that are missing.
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

// containerdFiles returns the host's own configuration with the settings that Kubernetes needs. It keeps all other
// settings, since the host may depend on them.
func containerdFiles(want *blueprint.Blueprint, own, pause string, useStandardCNI bool) (map[string]file, error) {
	config := table{}
	if err := toml.Unmarshal([]byte(own), &config); err != nil {
		return nil, fmt.Errorf("read %s: %w", containerdConfig, err)
	}
	qualifyPlugins(config)
	disabled, _ := config["disabled_plugins"].([]any) // The official package disables the CRI plugin.
	config["disabled_plugins"] = slices.DeleteFunc(append([]any{}, disabled...), func(name any) bool {
		return strings.Contains(fmt.Sprint(name), "cri")
	})

	var runtime, images table
	version, _ := config["version"].(int64)
	if version >= 3 {
		runtime = within(config, "plugins", "io.containerd.cri.v1.runtime")
		images = within(config, "plugins", "io.containerd.cri.v1.images")
		within(images, "pinned_images")["sandbox"] = pause
	} else {
		runtime = within(config, "plugins", "io.containerd.grpc.v1.cri")
		images = runtime
		config["version"] = 2
		runtime["sandbox_image"] = pause
	}
	runc := within(runtime, "containerd", "runtimes", "runc")
	runc["runtime_type"] = cmp.Or[any](runc["runtime_type"], "io.containerd.runc.v2")
	within(runc, "options")["SystemdCgroup"] = want.CgroupDriver() == "systemd"
	cni, ok := runtime["cni"].(table)
	if ok && useStandardCNI {
		if cni["bin_dir"] == debianCNI {
			cni["bin_dir"] = standardCNI
		}
		folders, _ := cni["bin_dirs"].([]any)
		if slices.Contains(folders, any(debianCNI)) && !slices.Contains(folders, any(standardCNI)) {
			cni["bin_dirs"] = append([]any{standardCNI}, folders...)
		}
	}
	files := registryFiles(want, images)
	text, err := toml.Marshal(config)
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", containerdConfig, err)
	}
	files[containerdConfig] = file{"600", string(text)}
	return files, nil
}

// qualifyPlugins gives plugins their full names. Version 1 of the configuration has short ones, which later versions
// refuse.
func qualifyPlugins(config table) {
	types := map[string]string{
		"cri":       "grpc.v1",
		"cgroups":   "monitor.v1",
		"linux":     "runtime.v1",
		"task":      "runtime.v2",
		"scheduler": "gc.v1",
		"bolt":      "metadata.v1",
		"opt":       "internal.v1", "restart": "internal.v1", "tracing": "internal.v1", "otlp": "tracing.processor.v1",
		"diff-service":  "service.v1",
		"tasks-service": "service.v1",
		"aufs":          "snapshotter.v1",
		"btrfs":         "snapshotter.v1",
		"devmapper":     "snapshotter.v1",
		"native":        "snapshotter.v1",
		"overlayfs":     "snapshotter.v1",
		"zfs":           "snapshotter.v1",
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

// needsStandardCNI reports whether containerd is to look for CNI plugins in the standard folder. A cluster that was
// built with Debian's folder may have a network plugin that installs itself there. So it changes only if a node's
// plugin is not found.
func (in installer) needsStandardCNI() bool {
	onlyStandard := func(h *host) bool { return h.facts.has("only-standard-cni") }
	return in.state.StandardCNI || in.built == nil || len(in.pick(member, onlyStandard)) > 0
}

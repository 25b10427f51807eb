package kubeadm

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/slipway-fleet/slipway/internal/provision/remote"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

const kubeadmAPI = "kubeadm.k8s.io/v1beta4"

type object = map[string]any

// documentOf returns a value's fields under a kind, with some more.
func documentOf(apiVersion, kind string, value any, more object) object {
	doc := object{"apiVersion": apiVersion, "kind": kind}
	text, _ := json.Marshal(value) // All of these come from JSON.
	if string(text) != "null" {
		_ = json.Unmarshal(text, &doc)
	}
	maps.Copy(doc, more)
	return doc
}

func yamlOf(documents ...any) (text string) {
	for _, doc := range documents {
		encoded, _ := yaml.Marshal(doc) // It comes from JSON.
		text += "---\n" + string(encoded)
	}
	return text
}

func digest(values ...any) string {
	text, _ := json.Marshal(values) // They come from JSON.
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// settingsOf returns those that a host joins with. Control planes get the kubelet flags of InitConfiguration, so that all are alike.
func (r *run) settingsOf(h *host) blueprint.Registration {
	settings := r.want.Join
	if controlPlane(h) {
		settings.NodeRegistration.KubeletExtraArgs = r.want.Init.NodeRegistration.KubeletExtraArgs
	}
	return settings
}

// registration returns an InitConfiguration or a JoinConfiguration for one host.
func (r *run) registration(h *host, kind string, settings blueprint.Registration, more object) object {
	settings.NodeRegistration.KubeletExtraArgs = append(slices.Clone(r.settingsOf(h).NodeRegistration.KubeletExtraArgs), blueprint.Arg{Name: "node-ip", Value: h.Address})
	doc := documentOf(kubeadmAPI, kind, settings, more)
	own, _ := doc["nodeRegistration"].(object)
	own["name"], own["taints"] = h.Name, append([]blueprint.Taint{}, h.Taints...)
	return doc
}

// initConfig returns what kubeadm init and its phases take on one host.
func (r *run) initConfig(h *host, version string, more object) string {
	own := object{"localAPIEndpoint": object{"advertiseAddress": h.Address}}
	maps.Copy(own, more)
	cluster := documentOf(kubeadmAPI, "ClusterConfiguration", r.want.Cluster, object{"kubernetesVersion": "v" + version})
	kubelet := documentOf("kubelet.config.k8s.io/v1beta1", "KubeletConfiguration", r.want.Kubelet, object{"cgroupDriver": r.want.CgroupDriver()})
	if !controlPlane(h) { // No phase runs where kubeadm finds a CA without its key, and the kubelet's phase needs none.
		trust := within(kubelet, "authentication", "x509")
		cluster["certificatesDir"], trust["clientCAFile"] = "/run/slipway-no-certificates", cmp.Or[any](trust["clientCAFile"], "/etc/kubernetes/pki/ca.crt")
	}
	return yamlOf(r.registration(h, "InitConfiguration", r.want.Init, own), cluster, kubelet,
		documentOf("kubeproxy.config.k8s.io/v1alpha1", "KubeProxyConfiguration", r.want.Proxy, nil))
}

// withConfig returns some values, and initConfig at the version that is wanted.
func (r *run) withConfig(h *host, values remote.Values) remote.Values {
	all := remote.Values{"kubeadm.yaml": r.initConfig(h, r.want.Version, nil)}
	maps.Copy(all, values)
	return all
}

func (r *run) upgradeConfig() string {
	ignored := r.want.Init.NodeRegistration.IgnorePreflightErrors
	if r.want.Cluster.DNS.Disabled && !slices.Contains(ignored, "all") { // kubeadm looks for CoreDNS even so, and takes no name beside "all".
		ignored = slices.Concat(ignored, []string{"CoreDNSUnsupportedPlugins", "CoreDNSMigration"})
	}
	options := object{"imagePullPolicy": r.want.Init.NodeRegistration.ImagePullPolicy, "ignorePreflightErrors": ignored}
	apply := maps.Clone(options)
	apply["kubernetesVersion"] = "v" + r.want.Version
	return yamlOf(documentOf(kubeadmAPI, "UpgradeConfiguration", nil, object{"apply": apply, "node": options}))
}

// A mark on a host tells what it was last given. These are what they should say.

func (r *run) kubeletMark(h *host) string {
	return digest(r.want.Kubelet, r.settingsOf(h).NodeRegistration.KubeletExtraArgs)
}

func (r *run) controlPlaneMarks() remote.Values {
	return remote.Values{"mark.control-plane": digest(r.want.Cluster), "mark.etcd": digest(r.want.Cluster.Etcd, r.want.Cluster.ImageRepository)}
}

func (r *run) publishedMark() string { return digest(r.want.Cluster, r.want.Kubelet, r.want.Proxy) }

// marksOfMember returns those of a host that has just joined.
func (r *run) marksOfMember(h *host) remote.Values {
	marks := remote.Values{"mark.joined": "yes", "mark.version": r.want.Version, "mark.kubelet": r.kubeletMark(h)}
	if controlPlane(h) {
		maps.Copy(marks, r.controlPlaneMarks())
	}
	return marks
}

func (r *run) outdated(h *host) bool { return h.facts["mark.version"] != r.want.Version }

func (r *run) kubeletDiffers(h *host) bool { return h.facts["mark.kubelet"] != r.kubeletMark(h) }

func (r *run) controlPlaneDiffers(h *host) bool {
	return controlPlane(h) && h.facts["mark.control-plane"] != r.controlPlaneMarks()["mark.control-plane"]
}

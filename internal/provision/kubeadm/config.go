package kubeadm

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/provision/remote"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// desired is the released blueprint. Its methods derive kubeadm's configuration from it, and do no I/O.
type desired struct{ *blueprint.Blueprint }

const kubeadmAPI = "kubeadm.k8s.io/v1beta4"

type object = map[string]any

// documentOf returns a document with the fields of value, which may be nil, overridden by more.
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

// settingsOf returns the settings that a host joins with. All control planes get the kubelet flags of
// InitConfiguration, so that they are alike.
func (d desired) settingsOf(h *host) blueprint.Registration {
	settings := d.Join
	if controlPlane(h) {
		settings.NodeRegistration.KubeletExtraArgs = d.Init.NodeRegistration.KubeletExtraArgs
	}
	return settings
}

// registration returns an InitConfiguration or a JoinConfiguration for one host.
func (d desired) registration(h *host, kind string, settings blueprint.Registration, more object) object {
	settings.NodeRegistration.KubeletExtraArgs = append(
		slices.Clone(d.settingsOf(h).NodeRegistration.KubeletExtraArgs), blueprint.Arg{Name: "node-ip", Value: h.Address})
	doc := documentOf(kubeadmAPI, kind, settings, more)
	own, _ := doc["nodeRegistration"].(object)
	own["name"] = h.Name
	own["taints"] = append([]blueprint.Taint{}, h.Taints...)
	return doc
}

// initConfig returns the configuration file for kubeadm init and its phases on one host.
func (d desired) initConfig(h *host, version string, more object) string {
	own := object{"localAPIEndpoint": object{"advertiseAddress": h.Address}}
	maps.Copy(own, more)
	cluster := documentOf(kubeadmAPI, "ClusterConfiguration", d.Cluster, object{"kubernetesVersion": "v" + version})
	kubelet := documentOf("kubelet.config.k8s.io/v1beta1", "KubeletConfiguration", d.Kubelet,
		object{"cgroupDriver": d.CgroupDriver()})
	if !controlPlane(h) {
		// kubeadm refuses to run a phase where it finds a CA without its key, and the kubelet's phase needs neither.
		cluster["certificatesDir"] = "/run/slipway-no-certificates"
		trust := within(kubelet, "authentication", "x509")
		trust["clientCAFile"] = cmp.Or[any](trust["clientCAFile"], "/etc/kubernetes/pki/ca.crt")
	}
	return yamlOf(d.registration(h, "InitConfiguration", d.Init, own), cluster, kubelet,
		documentOf("kubeproxy.config.k8s.io/v1alpha1", "KubeProxyConfiguration", d.Proxy, nil))
}

// withConfig returns a copy of values with kubeadm.yaml for the desired version.
func (d desired) withConfig(h *host, values remote.Values) remote.Values {
	all := remote.Values{"kubeadm.yaml": d.initConfig(h, d.Version, nil)}
	maps.Copy(all, values)
	return all
}

func (d desired) upgradeConfig() string {
	ignored := d.Init.NodeRegistration.IgnorePreflightErrors
	// kubeadm checks CoreDNS even if it is disabled, and accepts no other name beside "all".
	if d.Cluster.DNS.Disabled && !slices.Contains(ignored, "all") {
		ignored = slices.Concat(ignored, []string{"CoreDNSUnsupportedPlugins", "CoreDNSMigration"})
	}
	options := object{"imagePullPolicy": d.Init.NodeRegistration.ImagePullPolicy, "ignorePreflightErrors": ignored}
	apply := maps.Clone(options)
	apply["kubernetesVersion"] = "v" + d.Version
	return yamlOf(documentOf(kubeadmAPI, "UpgradeConfiguration", nil, object{"apply": apply, "node": options}))
}

// A host records the version and the digests of the settings that it was last given, and probe returns them as the
// facts "mark.*". The following methods compute what those records should be.

func (d desired) kubeletDigest(h *host) string {
	return digest(d.Kubelet, d.settingsOf(h).NodeRegistration.KubeletExtraArgs)
}

func (d desired) controlPlaneDigests() remote.Values {
	return remote.Values{
		"mark.control-plane": digest(d.Cluster),
		"mark.etcd":          digest(d.Cluster.Etcd, d.Cluster.ImageRepository),
	}
}

// publishedDigest covers the settings that kubeadm stores in the cluster's ConfigMaps.
func (d desired) publishedDigest() string { return digest(d.Cluster, d.Kubelet, d.Proxy) }

// memberRecords returns the records of a host that has just joined.
func (d desired) memberRecords(h *host) remote.Values {
	marks := remote.Values{"mark.joined": "yes", "mark.version": d.Version, "mark.kubelet": d.kubeletDigest(h)}
	if controlPlane(h) {
		maps.Copy(marks, d.controlPlaneDigests())
	}
	return marks
}

func (d desired) outdated(h *host) bool { return h.facts["mark.version"] != d.Version }

func (d desired) kubeletDiffers(h *host) bool { return h.facts["mark.kubelet"] != d.kubeletDigest(h) }

func (d desired) controlPlaneDiffers(h *host) bool {
	return controlPlane(h) && h.facts["mark.control-plane"] != d.controlPlaneDigests()["mark.control-plane"]
}

// validity returns how long a new certificate lasts.
func (d desired) validity() time.Duration {
	period, err := time.ParseDuration(d.Cluster.CertificateValidityPeriod)
	if err == nil && period > 0 {
		return period
	}
	return 365 * 24 * time.Hour
}

// renewWithin returns how long before their expiry certificates are due for renewal. A new one is never due.
func (d desired) renewWithin() time.Duration { return min(provision.RenewWithin, d.validity()/3) }

func (d desired) kubeletNeedsRestart(h *host) bool {
	return d.kubeletDiffers(h) || !h.facts.lists("active", "kubelet")
}

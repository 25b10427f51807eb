package blueprint

import (
	"cmp"
	"net"
	"net/netip"
	"path"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	proxy "k8s.io/kube-proxy/config/v1alpha1"
	kubelet "k8s.io/kubelet/config/v1beta1"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/validate"
)

// kubeadm's own types cannot be imported. These are the fields of its v1beta4 that the driver supports.

// Cluster is kubeadm's ClusterConfiguration, without the version.
type Cluster struct {
	ClusterName          string `json:"clusterName,omitempty"`
	ControlPlaneEndpoint string `json:"controlPlaneEndpoint,omitempty"`
	ImageRepository      string `json:"imageRepository,omitempty"`
	Networking           struct {
		PodSubnet     string `json:"podSubnet,omitempty"`
		ServiceSubnet string `json:"serviceSubnet,omitempty"`
		DNSDomain     string `json:"dnsDomain,omitempty"`
	} `json:"networking"`
	APIServer struct {
		Component
		CertSANs []string `json:"certSANs,omitempty"`
	} `json:"apiServer,omitzero"`
	ControllerManager Component `json:"controllerManager,omitzero"`
	Scheduler         Component `json:"scheduler,omitzero"`
	Etcd              struct {
		Local struct {
			Image
			DataDir   string `json:"dataDir,omitempty"`
			ExtraArgs []Arg  `json:"extraArgs,omitempty"`
			ExtraEnvs []Arg  `json:"extraEnvs,omitempty"`
		} `json:"local"`
	} `json:"etcd"`
	DNS struct {
		Image
		Disabled bool `json:"disabled,omitempty"`
	} `json:"dns,omitzero"`
	Proxy struct {
		Disabled bool `json:"disabled,omitempty"`
	} `json:"proxy,omitzero"`
	FeatureGates                map[string]bool `json:"featureGates,omitempty"`
	EncryptionAlgorithm         string          `json:"encryptionAlgorithm,omitempty"`
	CertificateValidityPeriod   string          `json:"certificateValidityPeriod,omitempty"`
	CACertificateValidityPeriod string          `json:"caCertificateValidityPeriod,omitempty"`
}

// Component holds the settings of one control-plane component.
type Component struct {
	ExtraArgs    []Arg `json:"extraArgs,omitempty"`
	ExtraEnvs    []Arg `json:"extraEnvs,omitempty"`
	ExtraVolumes []struct {
		Name      string `json:"name" required:"true"`
		HostPath  string `json:"hostPath" required:"true"`
		MountPath string `json:"mountPath" required:"true"`
		ReadOnly  bool   `json:"readOnly,omitempty"`
		PathType  string `json:"pathType,omitempty"`
	} `json:"extraVolumes,omitempty"`
}

// Image overrides kubeadm's choice of a component's image.
type Image struct {
	ImageRepository string `json:"imageRepository,omitempty"`
	ImageTag        string `json:"imageTag,omitempty"`
}

// Arg is a flag or an environment variable.
type Arg struct {
	Name  string `json:"name" required:"true"`
	Value string `json:"value"`
}

// Registration is what an InitConfiguration and a JoinConfiguration have in common.
type Registration struct {
	NodeRegistration struct {
		CRISocket             string   `json:"criSocket,omitempty" enum:"unix:///run/containerd/containerd.sock,unix:///var/run/containerd/containerd.sock"`
		ImagePullPolicy       string   `json:"imagePullPolicy,omitempty" enum:"Always,IfNotPresent,Never"`
		ImagePullSerial       *bool    `json:"imagePullSerial,omitempty"`
		KubeletExtraArgs      []Arg    `json:"kubeletExtraArgs,omitempty"`
		IgnorePreflightErrors []string `json:"ignorePreflightErrors,omitempty"`
	} `json:"nodeRegistration"`
	Timeouts map[string]string `json:"timeouts,omitempty"`
}

func arg(args []Arg, name string) string {
	if i := slices.IndexFunc(args, func(a Arg) bool { return a.Name == name }); i >= 0 {
		return args[i].Value
	}
	return ""
}

// over is Node.Over, except that flags are merged by name. A profile writes flags as a map, and kubeadm as a list.
func over(node, under *v1.Node) *v1.Node {
	merged := node.Over(under)
	for _, item := range merged.Children() {
		own := node.Get(item.Key)
		inherited := under.Get(item.Key)
		switch {
		case (item.Key == "extraArgs" || item.Key == "kubeletExtraArgs") && item.Kind >= v1.ListNode:
			flags := flagsOf(own)
			named := func(flag *v1.Node) bool {
				return slices.ContainsFunc(flags, func(other *v1.Node) bool {
					return other.TextOf("name") == flag.TextOf("name")
				})
			}
			all := append(slices.DeleteFunc(flagsOf(inherited), named), flags...)
			merged = merged.With(item.Key, &v1.Node{Kind: v1.ListNode, At: item.At, Secret: item.Secret, Items: all})
		case item.Kind == v1.MapNode && merged.Kind == v1.MapNode:
			merged = merged.With(item.Key, over(own, inherited))
		}
	}
	return merged
}

func flagsOf(written *v1.Node) (flags []*v1.Node) {
	for _, item := range written.Children() {
		if written.Kind == v1.MapNode {
			item = (&v1.Node{Kind: v1.MapNode, At: item.At}).With("name", tree.Text(item.Key)).With("value", item)
		}
		flags = append(flags, item)
	}
	return flags
}

const pki = "/etc/kubernetes/pki"

// readCluster merges kubeadm's ClusterConfiguration with what Commander's documents and the profile say.
func (r *reader) readCluster(commander *v1.Node) {
	inherited := r.settings.Get("kubeadmControlPlaneConfiguration", "clusterConfiguration")
	node := over(r.one(kubeadmCluster), over(commander, inherited))
	r.readVersion(node.Get("kubernetesVersion"))
	dir := node.Get("certificatesDir")
	if dir.Scalar() && path.Clean(dir.Text) != pki {
		r.refuse(dir, "it keeps certificates in "+pki)
	}
	if external := node.Get("etcd", "external"); external != nil {
		r.refuse(external.Named("etcd.external"), "it runs etcd on the control planes")
		node = node.With("etcd", node.Get("etcd").Without("external"))
	}
	c := &r.Cluster
	r.decode(node.Without("kubernetesVersion", "certificatesDir"), c, "ClusterConfiguration")
	c.ClusterName = cmp.Or(c.ClusterName, r.cluster)
	c.ControlPlaneEndpoint = cmp.Or(c.ControlPlaneEndpoint, RelayAddress)
	c.ImageRepository = cmp.Or(c.ImageRepository, r.settings.TextOf("repositoryConfig", "commonUrl"), "registry.k8s.io")
	c.ImageRepository = plainRepository(c.ImageRepository)
	c.Etcd.Local.DataDir = cmp.Or(c.Etcd.Local.DataDir, "/var/lib/etcd")

	r.checkEndpoint(node.Where("controlPlaneEndpoint"))
	repositoryAt := cmp.Or(node.Get("imageRepository"), r.settings.Get("repositoryConfig", "commonUrl"), node).Where()
	r.must(repository.MatchString(c.ImageRepository), repositoryAt,
		"the image repository, from imageRepository or a profile's repositoryConfig.commonUrl, must be HOST[:PORT][/PATH], not %s", problem.Quote(redact.Address(c.ImageRepository)))
	r.checkFlags(node.Get("apiServer", "extraArgs"), "service-cluster-ip-range", "secure-port", "advertise-address",
		"etcd-servers")
	r.checkFlags(node.Get("controllerManager", "extraArgs"), "service-cluster-ip-range", "cluster-cidr")
	r.checkFlags(node.Get("scheduler", "extraArgs"))
	r.checkFlags(node.Get("etcd", "local", "extraArgs"), "data-dir", "name", "initial-cluster", "listen-peer-urls",
		"initial-advertise-peer-urls")
	r.must(isPath(c.Etcd.Local.DataDir), node.Where("etcd", "local", "dataDir"),
		"etcd's dataDir must be a clean, absolute path")
	r.must(len(validation.IsDNS1123Subdomain(c.Networking.DNSDomain)) == 0, node.Where("networking", "dnsDomain"),
		"the cluster's domain must be a DNS name")
	subnets := map[string]string{"podSubnet": c.Networking.PodSubnet, "serviceSubnet": c.Networking.ServiceSubnet}
	for key, texts := range subnets {
		for text := range strings.SplitSeq(texts, ",") {
			_, err := netip.ParsePrefix(strings.TrimSpace(text))
			r.must(err == nil, node.Where("networking", key), "%s must be a subnet, as in 10.244.0.0/16", key)
		}
	}
	for i, subnet := range r.Subnets() {
		r.must(!slices.ContainsFunc(r.Subnets()[:i], subnet.Overlaps), node.Where("networking", "podSubnet"),
			"the subnets of pods and services overlap in %s", subnet)
	}
}

func plainRepository(written string) string {
	return strings.TrimSuffix(strings.TrimPrefix(written, "https://"), "/")
}

func (r *reader) checkEndpoint(at v1.Position) {
	host, port, err := net.SplitHostPort(r.Endpoint())
	r.must(err == nil && isHost(host) && isPort(port), at, "controlPlaneEndpoint must be HOST or HOST:PORT")
}

// checkFlags refuses flags that would override what the driver sets itself.
func (r *reader) checkFlags(flags *v1.Node, fixed ...string) {
	for _, flag := range flags.Children() {
		name := flag.TextOf("name")
		r.must(!strings.HasPrefix(name, "-"), flag.At, "write the flag %s without its dashes", problem.Quote(name))
		r.must(!slices.Contains(fixed, name), flag.At,
			"the kubeadm driver cannot honour the flag %s: it sets that itself, from networking, dataDir or the hosts",
			name)
	}
}

// readRegistration reads an InitConfiguration or a JoinConfiguration.
func (r *reader) readRegistration(kind, inProfile string, into *Registration) {
	node := over(r.one(kind), r.settings.Get("kubeadmControlPlaneConfiguration", inProfile))
	for _, phase := range node.Get("skipPhases").Children() {
		dns := phase.Text == "addon" || phase.Text == "addon/coredns"
		kubeProxy := phase.Text == "addon" || phase.Text == "addon/kube-proxy"
		r.Cluster.DNS.Disabled = r.Cluster.DNS.Disabled || dns
		r.Cluster.Proxy.Disabled = r.Cluster.Proxy.Disabled || kubeProxy
		r.must(dns || kubeProxy, phase.At,
			"the kubeadm driver cannot skip the phase %s; it can skip addon/coredns and addon/kube-proxy",
			problem.Quote(phase.Text))
	}
	node = r.refuseAll(node.Without("skipPhases"), "it sets that itself", "localAPIEndpoint", "bootstrapTokens",
		"certificateKey", "discovery", "controlPlane", "caCertPath")
	node = r.refuseAll(node,
		"it writes the static pods from the settings alone; use extraArgs and extraVolumes", "patches", "dryRun")
	node = node.With("nodeRegistration",
		r.refuseAll(node.Get("nodeRegistration"), "that differs by host, so it belongs in SSHHost", "name", "taints"))
	r.decode(node, into, kindOf(kind))
	r.checkFlags(node.Get("nodeRegistration", "kubeletExtraArgs"), "cluster-domain")
	for _, flag := range []string{"node-ip", "hostname-override"} {
		r.must(arg(into.NodeRegistration.KubeletExtraArgs, flag) == "", node.Where("nodeRegistration", "kubeletExtraArgs"),
			"the kubeadm driver sets the kubelet's %s itself; give nodeAddress or nodeName in SSHHost", flag)
	}
}

// inheritedKubelet returns the profile's settings of the kubelet. A key that no kubelet has is left out, as a kubelet
// would.
func (r *reader) inheritedKubelet() *v1.Node {
	layout := tree.LayoutOf(reflect.TypeFor[kubelet.KubeletConfiguration]())
	inherited := r.settings.Get("kubeletConfiguration").Without("apiVersion", "kind")
	for _, item := range inherited.Children() {
		if _, known := layout.Fields[item.Key]; !known {
			unknown := layout.Unknown(item.At, &tree.Path{
				Parent: &tree.Path{Key: "kubeletConfiguration"}, Key: item.Key,
			})
			r.problems.Warn(item.At, item.Key, "%s; it is left out", unknown.Message)
			inherited = inherited.Without(item.Key)
		}
	}
	return inherited
}

// readComponents reads the configuration of the kubelet and of kube-proxy.
func (r *reader) readComponents() {
	settings := r.one(kubeletConfig).Over(r.inheritedKubelet())
	read := func(node *v1.Node, schema reflect.Type) map[string]any {
		r.problems.Merge(validate.Against(node, schema).In(schema.Name()))
		value, _ := tree.Value(node).(map[string]any)
		return value
	}
	r.Kubelet = read(settings, reflect.TypeFor[kubelet.KubeletConfiguration]())
	r.Proxy = read(r.one(proxyConfig), reflect.TypeFor[proxy.KubeProxyConfiguration]())
	domain := settings.Get("clusterDomain")
	r.must(domain.Absent() || domain.Text == r.Cluster.Networking.DNSDomain, domain.Where(),
		"the kubelet's clusterDomain must be the cluster's, which is networking.dnsDomain")
}

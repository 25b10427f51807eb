package blueprint

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// readCommander reads Deckhouse's three documents, and returns what they say in the form of kubeadm's
// ClusterConfiguration.
func (r *reader) readCommander() *v1.Node {
	var static struct {
		Networks []string `json:"internalNetworkCIDRs"`
	}
	r.decode(r.one(commanderStatic), &static, "StaticClusterConfiguration")
	for _, text := range static.Networks {
		network, err := netip.ParsePrefix(text)
		r.must(err == nil, r.one(commanderStatic).Where("internalNetworkCIDRs"),
			"internalNetworkCIDRs must be subnets, as in 192.168.0.0/24")
		r.NodeNetworks = append(r.NodeNetworks, network)
	}

	var c struct {
		Type       string   `json:"clusterType" enum:"Static"`
		CRI        string   `json:"defaultCRI" enum:"Containerd,ContainerdV2"`
		Version    *v1.Node `json:"kubernetesVersion"`
		Pods       *v1.Node `json:"podSubnetCIDR"`
		NodePrefix *v1.Node `json:"podSubnetNodeCIDRPrefix"`
		Services   *v1.Node `json:"serviceSubnetCIDR"`
		Domain     *v1.Node `json:"clusterDomain"`
	}
	node := r.refuseAll(r.one(commanderCluster), "it builds on machines that exist", "cloud")
	node = r.refuseAll(node,
		"it sets up no proxy; use a mirror or a bundle, or the profile's nodeSettings.files", "proxy")
	r.decode(node, &c, "ClusterConfiguration")
	var none *v1.Node
	return none.With("kubernetesVersion", c.Version).With("imageRepository", r.readRegistry()).
		With("networking",
			none.With("podSubnet", c.Pods).With("serviceSubnet", c.Services).With("dnsDomain", c.Domain)).
		With("controllerManager", none.With("extraArgs", none.With(nodeMaskFlag, c.NodePrefix)))
}

const nodeMaskFlag = "node-cidr-mask-size"

// readRegistry reads Deckhouse's InitConfiguration, and returns its image repository.
func (r *reader) readRegistry() *v1.Node {
	var doc struct {
		Deckhouse struct {
			Repository *v1.Node `json:"imagesRepo"`
			Config     string   `json:"registryDockerCfg"`
			CA         string   `json:"registryCA"`
			Scheme     string   `json:"registryScheme" enum:"HTTPS,HTTP,https,http"`
		} `json:"deckhouse"`
	}
	node := r.one(commanderInit)
	inner := r.refuseAll(node.Get("deckhouse"),
		"it does not install Deckhouse", "releaseChannel", "bundle", "logLevel", "devBranch", "configOverrides")
	r.decode(node.With("deckhouse", inner), &doc, "InitConfiguration")
	given := doc.Deckhouse
	r.Registry = Registry{Plain: strings.EqualFold(given.Scheme, "http"), CA: given.CA}
	r.must(given.CA == "" || x509.NewCertPool().AppendCertsFromPEM([]byte(given.CA)), inner.Where("registryCA"),
		"registryCA must be a certificate in PEM")
	if given.Config == "" || strings.HasPrefix(given.Config, "PLACEHOLDER") {
		return given.Repository
	}
	var config struct {
		Auths map[string]struct{ Auth, Username, Password string }
	}
	text, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(given.Config), ""))
	r.must(err == nil && json.Unmarshal(text, &config) == nil, inner.Where("registryDockerCfg"),
		"registryDockerCfg must be Docker's config.json in base64")
	r.Registry.Auths = map[string]string{}
	r.Secrets = append(r.Secrets, given.Config)
	for _, address := range sortedKeys(config.Auths) {
		login := config.Auths[address]
		if login.Auth == "" && login.Username != "" {
			login.Auth = base64.StdEncoding.EncodeToString([]byte(login.Username + ":" + login.Password))
		}
		parts := slices.DeleteFunc(strings.Split(address, "/"), func(part string) bool {
			return part == "" || strings.HasSuffix(part, ":")
		})
		if login.Auth != "" && len(parts) > 0 {
			r.Registry.Auths[parts[0]] = login.Auth
			r.Secrets = append(r.Secrets, login.Auth, login.Password)
		}
	}
	return given.Repository
}

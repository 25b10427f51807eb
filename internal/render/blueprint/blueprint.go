// Package blueprint reads what a driver is to build from a cluster's infrastructure
// sections and its profile, and says what a change to kubeadm's machines takes.
package blueprint

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// RelayAddress is the control-plane endpoint if the user gives none. On every node, a relay forwards it to a ready
// control plane.
const RelayAddress = "127.0.0.1:7443"

// Blueprint is the desired state of a cluster's machines. It holds passwords.
type Blueprint struct {
	// Version is the Kubernetes version, as in 1.34.3.
	Version string `json:"version"`
	SSH     SSH    `json:"ssh"`
	Hosts   []Host `json:"hosts"`
	// NodeNetworks select which of a host's addresses its node uses.
	NodeNetworks []netip.Prefix `json:"nodeNetworks,omitempty"`

	Cluster Cluster      `json:"cluster"`
	Init    Registration `json:"init"`
	Join    Registration `json:"join"`
	// Kubelet and Proxy are those components' own configuration.
	Kubelet map[string]any `json:"kubelet"`
	Proxy   map[string]any `json:"proxy,omitempty"`

	Registry Registry          `json:"registry,omitzero"`
	Packages Packages          `json:"packages"`
	TimeZone string            `json:"timeZone,omitempty"`
	NTP      []string          `json:"ntp,omitempty"`
	Node     v1.NodeSettings   `json:"node,omitzero"`
	Patience map[Role]Patience `json:"patience"`

	// Secrets are the texts that no log or message may show.
	Secrets []string `json:"secrets,omitempty"`
}

// Role is what a host does in its cluster.
type Role string

// The roles.
const (
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
)

// Host is an SSHHost document.
type Host struct {
	Host        string            `json:"host" required:"true"`
	Role        Role              `json:"role,omitempty" enum:"control-plane,worker"`
	NodeName    string            `json:"nodeName,omitempty"`
	NodeAddress string            `json:"nodeAddress,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Taints      []Taint           `json:"taints,omitzero"`
}

// Taint is a node's taint.
type Taint struct {
	Key    string `json:"key" required:"true"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect" required:"true" enum:"NoSchedule,PreferNoSchedule,NoExecute"`
}

// SSH is an SSHConfig document.
type SSH struct {
	User            string `json:"sshUser" required:"true"`
	Port            int    `json:"sshPort,omitempty"`
	Keys            []Key  `json:"sshAgentPrivateKeys,omitempty"`
	Password        string `json:"sudoPassword,omitempty"`
	BastionHost     string `json:"sshBastionHost,omitempty"`
	BastionPort     int    `json:"sshBastionPort,omitempty"`
	BastionUser     string `json:"sshBastionUser,omitempty"`
	BastionPassword string `json:"sshBastionPassword,omitempty"`
}

// Key is a private key.
type Key struct {
	Key        string `json:"key" required:"true"`
	Passphrase string `json:"passphrase,omitempty"`
}

// Registry says how to reach the registries that images come from.
type Registry struct {
	// Plain and CA are for the host of the image repository.
	Plain bool   `json:"plain,omitempty"`
	CA    string `json:"ca,omitempty"`
	// Auths holds user:password in base64, by host.
	Auths map[string]string `json:"auths,omitempty"`
}

// Packages says where programs come from.
type Packages struct {
	Bundle     bool   `json:"bundle,omitempty"`
	Kubernetes string `json:"kubernetes,omitempty"`
	Containerd string `json:"containerd,omitempty"`
}

// Patience holds the timeouts for draining a node and for detaching its volumes. Zero means the longest that a step may
// take.
type Patience struct {
	Drain  time.Duration `json:"drain"`
	Detach time.Duration `json:"detach"`
}

// Parse reads a stored blueprint. It returns nil for none.
func Parse(stored json.RawMessage) (*Blueprint, error) {
	if stored == nil {
		return nil, nil
	}
	var b *Blueprint
	if err := json.Unmarshal(stored, &b); err != nil {
		return nil, fmt.Errorf("read the stored blueprint: %w", err)
	}
	return b, nil
}

// With returns the hosts that have a role.
func (b *Blueprint) With(role Role) []Host {
	return slices.DeleteFunc(slices.Clone(b.Hosts), func(h Host) bool { return h.Role != role })
}

// Without returns a copy of the blueprint without the hosts at the given addresses.
func (b *Blueprint) Without(addresses []string) *Blueprint {
	rest := *b
	rest.Hosts = slices.DeleteFunc(slices.Clone(b.Hosts), func(h Host) bool {
		return slices.Contains(addresses, h.Host)
	})
	return &rest
}

// Host returns the host at an address, or nil.
func (b *Blueprint) Host(address string) *Host {
	if i := slices.IndexFunc(b.Hosts, func(h Host) bool { return h.Host == address }); i >= 0 {
		return &b.Hosts[i]
	}
	return nil
}

// Relayed reports whether the driver sets up the control-plane endpoint.
func (b *Blueprint) Relayed() bool { return b.Cluster.ControlPlaneEndpoint == RelayAddress }

// Endpoint returns the control-plane endpoint as HOST:PORT.
func (b *Blueprint) Endpoint() string {
	if _, _, err := net.SplitHostPort(b.Cluster.ControlPlaneEndpoint); err == nil {
		return b.Cluster.ControlPlaneEndpoint
	}
	return net.JoinHostPort(strings.Trim(b.Cluster.ControlPlaneEndpoint, "[]"), "6443")
}

// Subnets returns the subnets of the pods and the services.
func (b *Blueprint) Subnets() (subnets []netip.Prefix) {
	for text := range strings.SplitSeq(b.Cluster.Networking.PodSubnet+","+b.Cluster.Networking.ServiceSubnet, ",") {
		if subnet, err := netip.ParsePrefix(strings.TrimSpace(text)); err == nil {
			subnets = append(subnets, subnet)
		}
	}
	return subnets
}

// CgroupDriver returns the cgroup driver that both the kubelet and containerd must use.
func (b *Blueprint) CgroupDriver() string {
	driver, _ := b.Kubelet["cgroupDriver"].(string)
	return cmp.Or(driver, "systemd")
}

// Hide masks secrets in text: each of their lines, plain or quoted, and their base64.
func Hide(text string, secrets []string) string {
	const shortest = 4 // Masking anything shorter would reveal what it is.
	var parts []string
	for _, secret := range secrets {
		for line := range strings.Lines(secret) {
			line = strings.TrimSpace(line)
			if len(line) >= shortest {
				parts = append(parts, line, strings.Trim(strconv.Quote(line), `"`))
			}
		}
		if len(secret) >= shortest {
			parts = append(parts, base64.StdEncoding.EncodeToString([]byte(secret)))
		}
	}
	slices.SortFunc(parts, func(a, b string) int { return len(b) - len(a) })
	for _, part := range parts {
		text = strings.ReplaceAll(text, part, "(hidden)")
	}
	return text
}

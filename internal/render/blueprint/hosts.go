package blueprint

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// ControlPlaneKey is the key of the label and the taint of a control-plane node.
const ControlPlaneKey = "node-role.kubernetes.io/control-plane"

func (r *reader) readSSH(defaultKey string) {
	node := r.one(sshConfig)
	s := &r.SSH
	if node == nil {
		r.problems.Add(r.at, "", "the kubeadm driver needs an SSHConfig among the template's infrastructure sections")
		return
	}
	r.decode(r.refuseAll(node, "it runs no ssh program", "sshExtraArgs"), s, "SSHConfig")
	s.Port = cmp.Or(s.Port, 22)
	if len(s.Keys) == 0 && defaultKey != "" {
		s.Keys = []Key{{Key: defaultKey}}
	}
	r.Secrets = append(r.Secrets, s.Password, s.BastionPassword)
	for i, key := range s.Keys {
		var trimmed strings.Builder // A form or an editor may have indented it.
		for line := range strings.Lines(strings.TrimSpace(key.Key)) {
			trimmed.WriteString(strings.TrimSpace(line) + "\n")
		}
		s.Keys[i].Key = trimmed.String()
		r.Secrets = append(r.Secrets, trimmed.String(), key.Passphrase)
	}
	r.must(len(s.Keys) > 0 || s.Password != "", node.At, "SSHConfig needs sshAgentPrivateKeys or sudoPassword")
	r.must(!strings.ContainsAny(s.Password, "\r\n"), node.Where("sudoPassword"), "sudoPassword must be one line")
	r.must(isPort(strconv.Itoa(s.Port)), node.Where("sshPort"), "sshPort must be from 1 to 65535")
	r.readBastion(node)
}

func (r *reader) readBastion(node *v1.Node) {
	s := &r.SSH
	if s.BastionHost == "" {
		return
	}
	s.BastionPort = cmp.Or(s.BastionPort, 22)
	s.BastionUser = cmp.Or(s.BastionUser, s.User)
	r.must(isHost(s.BastionHost), node.Where("sshBastionHost"), "sshBastionHost must be an address or a host name")
	r.must(isPort(strconv.Itoa(s.BastionPort)), node.Where("sshBastionPort"), "sshBastionPort must be from 1 to 65535")
}

func (r *reader) readHosts() {
	for _, node := range r.documents[sshHost] {
		var h Host
		r.decode(node, &h, "SSHHost")
		h.Role = cmp.Or(h.Role, ControlPlane) // Commander's hosts are all masters.
		r.checkHost(node, h)
		r.Hosts = append(r.Hosts, h)
	}
	r.must(len(r.With(ControlPlane)) > 0, r.at, "the kubeadm driver needs an SSHHost whose role is control-plane")
	for i, h := range r.Hosts {
		// Without workers, pods must run somewhere.
		if h.Taints == nil && h.Role == ControlPlane && len(r.With(Worker)) > 0 {
			r.Hosts[i].Taints = []Taint{{Key: ControlPlaneKey, Effect: "NoSchedule"}}
		}
		own := slices.Contains([]string{h.Host, h.NodeAddress}, strings.Split(r.Cluster.ControlPlaneEndpoint, ":")[0])
		r.must(!own || r.Relayed(), r.one(kubeadmCluster).Where("controlPlaneEndpoint"),
			"controlPlaneEndpoint is host %s, and would be lost with it; give a load balancer's address or a DNS name, or leave it out", h.Host)
	}
}

func (r *reader) checkHost(node *v1.Node, h Host) {
	host := node.Get("host")
	if host != nil && host.Secret {
		r.problems.Add(host.At, "host",
			"host comes from a secret, which plans and logs would then show; use another value")
		return
	}
	r.must(h.Host == "" || isHost(h.Host), node.Where("host"),
		"host %s is not an address or a host name; a port belongs in SSHConfig", problem.Quote(h.Host))
	r.must(h.NodeName == "" || len(validation.IsDNS1123Subdomain(h.NodeName)) == 0, node.Where("nodeName"),
		"nodeName %s is not a lower-case DNS name", problem.Quote(h.NodeName))
	_, err := netip.ParseAddr(h.NodeAddress)
	r.must(h.NodeAddress == "" || err == nil, node.Where("nodeAddress"),
		"nodeAddress %s is not an IP address", problem.Quote(h.NodeAddress))
	for key, of := range map[string]func(Host) string{
		"host":        func(h Host) string { return h.Host },
		"nodeName":    func(h Host) string { return h.NodeName },
		"nodeAddress": func(h Host) string { return h.NodeAddress },
	} {
		twice := of(h) != "" &&
			slices.ContainsFunc(r.Hosts, func(other Host) bool { return strings.EqualFold(of(other), of(h)) })
		r.must(!twice, node.Where(key), "two SSHHosts have the %s %s", key, of(h))
	}
	check := func(noun, key, value string) {
		for _, violation := range append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...) {
			r.problems.Add(node.Where(noun+"s"), noun+"s", "%s %s: %s", noun, problem.Quote(key), violation)
		}
	}
	for _, key := range sortedKeys(h.Labels) {
		check("label", key, h.Labels[key])
	}
	for _, taint := range h.Taints {
		check("taint", taint.Key, taint.Value)
	}
}

package blueprint

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// Refusals returns why machines that were built from one blueprint cannot change to the next. built is nil for a new
// cluster.
func Refusals(built, next *Blueprint) (refusals []string) {
	if built == nil {
		n := len(next.With(ControlPlane))
		if n%2 == 0 {
			return []string{fmt.Sprintf("%d control planes are no safer than %d, since etcd needs a majority; give one or three, and role: worker to the other hosts", n, n-1)}
		}
		return nil
	}
	fixed := func(what string, before, after any) {
		if before != after {
			refusals = append(refusals,
				fmt.Sprintf("%s cannot change once the cluster is built; set it back from %q to %q",
					what, fmt.Sprint(after), fmt.Sprint(before)))
		}
	}
	was, is := built.Cluster, next.Cluster
	fixed("the pod subnet", was.Networking.PodSubnet, is.Networking.PodSubnet)
	fixed("the service subnet", was.Networking.ServiceSubnet, is.Networking.ServiceSubnet)
	fixed("the cluster's domain", was.Networking.DNSDomain, is.Networking.DNSDomain)
	fixed("the size of a node's subnet", arg(was.ControllerManager.ExtraArgs, nodeMaskFlag),
		arg(is.ControllerManager.ExtraArgs, nodeMaskFlag))
	fixed("controlPlaneEndpoint", built.Endpoint(), next.Endpoint())
	fixed("clusterName", was.ClusterName, is.ClusterName)
	fixed("etcd's dataDir", was.Etcd.Local.DataDir, is.Etcd.Local.DataDir)
	fixed("encryptionAlgorithm", was.EncryptionAlgorithm, is.EncryptionAlgorithm)
	fixed("the kubelet's cgroupDriver", built.CgroupDriver(), next.CgroupDriver())
	fixed("packages.bundle", built.Packages.Bundle, next.Packages.Bundle)
	if is.Proxy.Disabled && !was.Proxy.Disabled || is.DNS.Disabled && !was.DNS.Disabled {
		refusals = append(refusals,
			"the kubeadm driver does not take kube-proxy or CoreDNS out of a cluster that has it")
	}
	for _, h := range next.Hosts {
		old := built.Host(h.Host)
		if old != nil && (old.Role != h.Role || old.NodeName != h.NodeName || old.NodeAddress != h.NodeAddress) {
			refusals = append(refusals,
				fmt.Sprintf("the role, nodeName and nodeAddress of host %s cannot change; remove it in one change, and add it in the next", h.Host))
		}
	}
	from := Minor(built.Version)
	switch {
	case Newer(built.Version, next.Version):
		refusals = append(refusals,
			fmt.Sprintf("Kubernetes cannot go down, from %s to %s", built.Version, next.Version))
	case Minor(next.Version) > from+1:
		refusals = append(refusals,
			fmt.Sprintf("Kubernetes cannot skip a minor version, from %s to %s; upgrade to 1.%d first",
				built.Version, next.Version, from+1))
	}
	return next.hide(refusals, built)
}

// Steps returns what the driver will do, in order, if the machines have not drifted. built is nil for a new cluster.
func Steps(built, next *Blueprint) (steps []string) {
	add := func(applies bool, format string, args ...any) {
		if applies {
			steps = append(steps, fmt.Sprintf(format, args...))
		}
	}
	if built == nil {
		add(true, "check %s, and install containerd and Kubernetes %s from %s", names(next.Hosts), next.Version,
			next.Packages.origin())
		add(true, "start the control plane on %s, with the endpoint %s, and the agent", next.With(ControlPlane)[0].Host,
			next.Endpoint())
		built = &Blueprint{}
		*built = *next
		built.Hosts = next.With(ControlPlane)[:1]
	}
	differs := func(a, b any) bool { return !document.Same(a, b) }
	joining, staying := split(next.Hosts, func(h Host) bool { return built.Host(h.Host) == nil })
	leaving, _ := split(built.Hosts, func(h Host) bool { return next.Host(h.Host) == nil })
	planes, workers := split(staying, func(h Host) bool { return h.Role == ControlPlane })
	relabelled, _ := split(staying, func(h Host) bool { return !reflect.DeepEqual(h, *built.Host(h.Host)) })

	add(differs(built.SSH, next.SSH), "check that the new SSH settings reach every host")
	add(differs(built.HostSettings(), next.HostSettings()),
		"apply the new settings of the operating system and containerd to every host, one at a time")
	add(built.Version != next.Version, "upgrade from %s to %s, draining one node at a time: %s", built.Version,
		next.Version, strings.Join(addresses(slices.Concat(planes, workers)), ", then "))
	add(differs([]any{built.Kubelet, built.Init, built.Join}, []any{next.Kubelet, next.Init, next.Join}),
		"restart each kubelet with its new settings, one at a time")
	add(differs(built.Cluster, next.Cluster),
		"apply the new settings to the control planes, one at a time; one that does not come back gets its old ones")
	add(differs(built.Proxy, next.Proxy) && !next.Cluster.Proxy.Disabled, "restart kube-proxy with its new settings")
	planes, workers = split(joining, func(h Host) bool { return h.Role == ControlPlane })
	add(len(planes) > 0, "join %s to the control plane and etcd, one at a time", names(planes))
	role := "workers"
	if len(workers) == 1 {
		role = "a worker"
	}
	add(len(workers) > 0, "join %s as %s", names(workers), role)
	add(len(relabelled) > 0, "set the labels and taints of %s", names(relabelled))
	for _, h := range leaving {
		memberOf := map[Role]string{ControlPlane: "etcd and the cluster", Worker: "the cluster"}[h.Role]
		add(true, "drain host %s, take it out of %s, and reset it", h.Host, memberOf)
	}
	add(steps == nil, "check the hosts, and set right what is not as it was built")
	return next.hide(steps, built)
}

// HostSettings returns the settings of the operating system and containerd, for comparison.
func (b *Blueprint) HostSettings() []any {
	return []any{b.Node, b.TimeZone, b.NTP, b.Registry, b.Cluster.ImageRepository}
}

func (b *Blueprint) hide(texts []string, other *Blueprint) []string {
	for i, text := range texts {
		texts[i] = Hide(text, slices.Concat(b.Secrets, other.Secrets))
	}
	return texts
}

func (p Packages) origin() string {
	if p.Bundle {
		return "the server's bundle"
	}
	return p.Kubernetes
}

func split(hosts []Host, test func(Host) bool) (pass, fail []Host) {
	for _, h := range hosts {
		if test(h) {
			pass = append(pass, h)
		} else {
			fail = append(fail, h)
		}
	}
	return pass, fail
}

func addresses(hosts []Host) (list []string) {
	for _, h := range hosts {
		list = append(list, h.Host)
	}
	return list
}

func names(hosts []Host) string {
	if len(hosts) == 0 {
		return ""
	}
	return problem.Names("host", addresses(hosts))
}

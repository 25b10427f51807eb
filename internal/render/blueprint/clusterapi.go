package blueprint

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// ClusterAPIGroup is the API group of Cluster API's Cluster. The groups of its providers end with it.
const ClusterAPIGroup = "cluster.x-k8s.io"

// The objects that a profile fills in, each as its apiVersion and kind.
const (
	capiCluster      = "cluster.x-k8s.io/v1beta2 Cluster"
	capiDeployment   = "cluster.x-k8s.io/v1beta2 MachineDeployment"
	capiPool         = "cluster.x-k8s.io/v1beta2 MachinePool"
	capiControlPlane = "controlplane.cluster.x-k8s.io/v1beta2 KubeadmControlPlane"
	capiBootstrap    = "bootstrap.cluster.x-k8s.io/v1beta2 KubeadmConfigTemplate"
	capiPoolConfig   = "bootstrap.cluster.x-k8s.io/v1beta2 KubeadmConfig"
)

func typeOf(object *v1.Node) string {
	return object.TextOf("apiVersion") + " " + object.TextOf("kind")
}

// Fill puts a Cluster API object in its cluster's namespace, and fills the fields that it leaves out from a profile's
// settings.
func Fill(object, settings *v1.Node, cluster string) (*v1.Node, v1.Problems) {
	if !object.Is(v1.MapNode) {
		return object, nil
	}
	r := capiDefaults{&reader{Blueprint: &Blueprint{}, settings: settings}}
	object = object.Over(none().Set(tree.Text(cluster), "metadata", "namespace"))
	fill := func(under *v1.Node, keys ...string) {
		under = filled(over(nil, under))
		if under != nil {
			object = object.Set(over(object.Get(keys...), under), keys...)
		}
	}
	planes := r.deletion("kubeadmControlPlaneConfiguration", "MachineTemplate")
	workers := r.deletion("clusterAPIConfiguration", "machineDeployment")
	bootstrap := func(control bool, keys ...string) {
		fill(r.kubeadmConfig(control), keys...)
		object = object.Set(r.withKubelet(object.Get(keys...), control), keys...)
	}
	switch typeOf(object) {
	case capiCluster:
		fill(r.clusterNetwork(), "spec", "clusterNetwork")
		if object.Get("spec", "topology") != nil {
			fill(planes, "spec", "topology", "controlPlane", "deletion")
		}
		for _, key := range []string{"machineDeployments", "machinePools"} {
			pools := object.Get("spec", "topology", "workers", key).Copy(func(*v1.Node) {})
			if pools.Is(v1.ListNode) {
				for i, pool := range pools.Items {
					pools.Items[i] = pool.Over(none().With("deletion", workers))
				}
				object = object.Set(pools, "spec", "topology", "workers", key)
			}
		}
	case capiControlPlane:
		fill(planes, "spec", "machineTemplate", "spec", "deletion")
		bootstrap(true, "spec", "kubeadmConfigSpec")
	case capiDeployment, capiPool:
		fill(workers, "spec", "template", "spec", "deletion")
	case capiBootstrap:
		bootstrap(false, "spec", "template", "spec")
	case capiPoolConfig:
		bootstrap(false, "spec")
	}
	return object.Sorted(), r.problems
}

// capiDefaults translates a profile's settings to the fields of Cluster API's objects.
type capiDefaults struct{ *reader }

// none is an empty node to build on.
func none() *v1.Node { return nil }

// filled returns a node without its empty strings, lists and maps, which v1beta2 refuses. It returns nil if nothing is
// left.
func filled(node *v1.Node) *v1.Node {
	empty := func(n *v1.Node) bool { return n.Absent() || n.Text == "" && len(n.Items) == 0 }
	node = node.Copy(func(n *v1.Node) {
		if n.Key == "value" && n.Scalar() { // A flag's value is a string, however it was written.
			n.Kind = v1.StringNode
		}
		n.Items = slices.DeleteFunc(n.Items, func(item *v1.Node) bool { return empty(item) && item.Key != "value" })
	})
	if empty(node) {
		return nil
	}
	return node
}

// inUnits returns a map of durations as whole numbers, with the unit added to each key.
func (r capiDefaults) inUnits(durations *v1.Node, unit time.Duration, ending string) (numbers *v1.Node) {
	for _, item := range durations.Children() {
		d, err := time.ParseDuration(item.Text)
		r.must(err == nil && d >= 0, item.At, "%s must be a duration, such as 10m", item.Key)
		whole := (d + unit - 1) / unit // Rounded up, since zero means forever.
		numbers = numbers.With(item.Key+ending, &v1.Node{
			Kind: v1.NumberNode, Text: strconv.FormatInt(int64(whole), 10), At: item.At,
		})
	}
	return numbers
}

// pick returns a map with only some of a node's keys.
func pick(node *v1.Node, keys ...string) (picked *v1.Node) {
	for _, key := range keys {
		picked = picked.With(key, node.Get(key))
	}
	return picked
}

func (r capiDefaults) deletion(keys ...string) *v1.Node {
	timeouts := pick(r.settings.Get(keys...), "nodeDrainTimeout", "nodeVolumeDetachTimeout", "nodeDeletionTimeout")
	return r.inUnits(timeouts, time.Second, "Seconds")
}

func (r capiDefaults) clusterNetwork() *v1.Node {
	networking := r.settings.Get("kubeadmControlPlaneConfiguration", "clusterConfiguration", "networking")
	blocks := func(key string) *v1.Node {
		subnets := strings.Split(strings.ReplaceAll(networking.TextOf(key), " ", ""), ",")
		return none().With("cidrBlocks", tree.From(subnets, networking.Where(key)))
	}
	return none().
		With("pods", blocks("podSubnet")).
		With("services", blocks("serviceSubnet")).
		With("serviceDomain", networking.Get("dnsDomain"))
}

// kubeadmConfig returns the profile as the spec of a KubeadmConfig: a control plane's, or a worker's.
func (r capiDefaults) kubeadmConfig(control bool) (config *v1.Node) {
	written := r.settings.Get("kubeadmControlPlaneConfiguration")
	for _, key := range registrations(control) {
		timeouts := r.inUnits(written.Get(key, "timeouts"), time.Second, "Seconds")
		config = config.With(key, written.Get(key).Without("timeouts").With("timeouts", timeouts))
	}
	servers := r.settings.Get("ntpServers")
	if len(servers.Children()) > 0 {
		config = config.With("ntp", none().With("enabled", tree.From(true, servers.At)).With("servers", servers))
	}
	if !control {
		return config
	}
	cluster := written.Get("clusterConfiguration")
	periods := []string{"certificateValidityPeriod", "caCertificateValidityPeriod"}
	days := r.inUnits(pick(cluster, periods...), 24*time.Hour, "Days")
	cluster = cluster.Without(append(periods, "networking", "kubernetesVersion", "clusterName")...).Over(days)
	repository := cmp.Or(cluster.TextOf("imageRepository"), r.settings.TextOf("repositoryConfig", "commonUrl"))
	return config.With("clusterConfiguration", cluster.With("imageRepository", tree.Text(plainRepository(repository))))
}

func registrations(control bool) []string {
	if control {
		return []string{"initConfiguration", "joinConfiguration"}
	}
	return []string{"joinConfiguration"}
}

// withKubelet adds the kubelet's settings as one of kubeadm's patches, since Cluster API has no field for them.
// kubeadm takes patches in the order of their names, so the template's own come later, and win.
func (r capiDefaults) withKubelet(config *v1.Node, control bool) *v1.Node {
	settings := r.inheritedKubelet()
	if len(settings.Children()) == 0 {
		return config
	}
	var files []*v1.Node
	list := *cmp.Or(config.Get("files"), &v1.Node{Kind: v1.ListNode, At: config.Where()})
	for _, key := range registrations(control) {
		config = config.Over(none().Set(tree.Text("/etc/kubernetes/patches"), key, "patches", "directory"))
		name := path.Join(config.TextOf(key, "patches", "directory"), "kubeletconfiguration+merge.json")
		sameName := func(file *v1.Node) bool { return file.TextOf("path") == name }
		if !slices.ContainsFunc(slices.Concat(files, list.Items), sameName) {
			content, _ := json.Marshal(tree.Value(settings)) // It was read from YAML.
			file := map[string]string{"path": name, "permissions": "0600", "content": string(content)}
			files = append(files, tree.From(file, config.At))
		}
	}
	list.Items = append(files, list.Items...)
	return config.With("files", &list)
}

// CheckClusterAPI checks that the documents describe one cluster. It returns the Kubernetes version that they ask for,
// if any.
func CheckClusterAPI(in Input) (version string, problems v1.Problems) {
	r := &reader{}
	r.must(len(validation.IsDNS1035Label(in.Cluster)) == 0, in.At,
		"Cluster API needs a name that starts with a letter and has no dots, not %s", in.Cluster)
	seen := map[string]bool{}
	clusters := 0
	for _, object := range in.Documents {
		kind := object.TextOf("kind")
		name := object.TextOf("metadata", "name")
		group, _, _ := strings.Cut(object.TextOf("apiVersion"), "/")
		r.must(group != "" && kind != "" && name != "", object.At,
			"an object for Cluster API needs apiVersion, kind and metadata.name")
		r.must(!seen[group+" "+kind+" "+name], object.At, "%s %s is rendered twice; remove or rename one", kind, name)
		r.must(object.TextOf("metadata", "namespace") == in.Cluster, object.Where("metadata", "namespace"),
			"%s %s must be in the cluster's own namespace; leave out metadata.namespace", kind, name)
		for _, known := range []string{capiCluster, capiDeployment, capiPool, capiControlPlane, capiBootstrap, capiPoolConfig} {
			r.must(!strings.HasPrefix(known, group+"/") || kindOf(known) != kind || known == typeOf(object),
				object.Where("apiVersion"),
				"write %s %s in v1beta2", kind, name)
		}
		seen[group+" "+kind+" "+name] = true
		switch {
		case group == ClusterAPIGroup && kind == "Cluster":
			clusters++
			version = cmp.Or(object.TextOf("spec", "topology", "version"), version)
			r.must(name == in.Cluster, object.Where("metadata", "name"),
				"the Cluster must be named {{ .ClusterName }}, not %s", problem.Quote(name))
			if template := kubeadmTemplateOf(object, in.Documents); template != nil {
				r.checkQuorum(object.Get("spec", "topology", "controlPlane", "replicas"),
					template.Get("spec", "template", "spec"))
			}
		case group == "controlplane."+ClusterAPIGroup:
			version = cmp.Or(object.TextOf("spec", "version"), version)
			if typeOf(object) == capiControlPlane {
				r.checkQuorum(object.Get("spec", "replicas"), object.Get("spec"))
			}
		}
	}
	r.must(clusters > 0, in.At,
		"the cluster-api driver needs a Cluster of %s/v1beta2 among the template's infrastructure sections",
		ClusterAPIGroup)
	return strings.TrimPrefix(version, "v"), r.problems.Sorted()
}

// checkQuorum refuses an even number of etcd members, as a KubeadmControlPlane's webhook would. spec is that object's
// spec.
func (r *reader) checkQuorum(replicas, spec *v1.Node) {
	n, err := strconv.Atoi(replicas.TextOf())
	stacked := spec.Get("kubeadmConfigSpec", "clusterConfiguration", "etcd", "external").Absent()
	if err == nil && stacked && n > 0 && n%2 == 0 {
		r.problems.Add(replicas.At, "",
			"%d control planes are no safer than %d, since etcd needs a majority; give an odd number", n, n-1)
	}
}

// kubeadmTemplateOf returns the KubeadmControlPlaneTemplate of a Cluster's class, or nil unless both are among objects.
func kubeadmTemplateOf(cluster *v1.Node, objects []*v1.Node) *v1.Node {
	find := func(kind, name string) *v1.Node {
		for _, object := range objects {
			if object.TextOf("kind") == kind && object.TextOf("metadata", "name") == name {
				return object
			}
		}
		return nil
	}
	class := find("ClusterClass", cluster.TextOf("spec", "topology", "classRef", "name"))
	return find("KubeadmControlPlaneTemplate", class.TextOf("spec", "controlPlane", "templateRef", "name"))
}

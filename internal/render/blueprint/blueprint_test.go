package blueprint_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

const login = "{apiVersion: dhctl.deckhouse.io/v1, kind: SSHConfig, sshUser: ops, sudoPassword: hunter2}"

func host(fields string) string {
	return "{apiVersion: dhctl.deckhouse.io/v1, kind: SSHHost, " + fields + "}"
}

func kubeadm(kind, fields string) string {
	return fmt.Sprintf("{apiVersion: kubeadm.k8s.io/v1beta4, kind: %sConfiguration, %s}", kind, fields)
}

func deckhouse(kind, fields string) string {
	return fmt.Sprintf("{apiVersion: deckhouse.io/v1, kind: %sConfiguration, %s}", kind, fields)
}

// given is documents besides a login and the host a, under a profile's spec.
type given struct {
	documents    []string
	spec, pinned string
}

func with(documents ...string) given { return given{documents: documents} }

func (g given) read(t *testing.T) (*blueprint.Blueprint, v1.Problems) {
	t.Helper()
	nodes, problems := document.Parse("f", []byte(strings.Join(append([]string{
		"{apiVersion: slipway.dev/v1, kind: ClusterProfile, metadata: {name: p}, spec: {" + g.spec + "}}", login, host("host: a"),
	}, g.documents...), "\n---\n")))
	set, _ := document.Decode(nodes[:1])
	if problems.Merge(set.Profiles[0].Problems); problems != nil {
		t.Fatal(problems)
	}
	library := profile.NewLibrary(set.StoredDocuments(), nil, profile.Installation{}, nil, nil)
	return blueprint.Read(blueprint.Input{Cluster: "c", Documents: nodes[1:], Settings: library.State(library.Resolve("p").Snapshot).Settings, Pinned: g.pinned})
}

func (g given) must(t *testing.T) *blueprint.Blueprint {
	t.Helper()
	b, problems := g.read(t)
	if problems.Failed() {
		t.Fatal(problems)
	}
	return b
}

func TestWhatIsRead(t *testing.T) {
	commander := deckhouse("Cluster", `clusterType: Static, kubernetesVersion: "1.33", podSubnetCIDR: 10.111.0.0/16, serviceSubnetCIDR: 10.222.0.0/16, podSubnetNodeCIDRPrefix: "25", clusterDomain: shop.local`)
	config := base64.StdEncoding.EncodeToString([]byte(`{"auths": {"https://r.example.org/v1/": {"username": "u", "password": "p"}}}`))
	const apiFlags = "kubeadmControlPlaneConfiguration: {clusterConfiguration: {apiServer: {extraArgs: {v: 2, profiling: true}}}}"
	for name, test := range map[string]struct {
		given
		query, want string
	}{
		"the defaults": {with(), "[version,cluster.controlPlaneEndpoint,cluster.networking.podSubnet,ssh.sshPort,hosts.0.role]",
			`["1.34.3","127.0.0.1:7443","172.16.0.0/16",22,"control-plane"]`},
		"Commander's cluster": {with(commander), `[version,cluster.networking,cluster.controllerManager.extraArgs.#(name=="node-cidr-mask-size").value]`,
			`["1.33.4",{"podSubnet":"10.111.0.0/16","serviceSubnet":"10.222.0.0/16","dnsDomain":"shop.local"},"25"]`},
		"kubeadm's goes before that": {with(commander, kubeadm("Cluster", "kubernetesVersion: v1.34.1")), "[version,cluster.networking.dnsDomain]", `["1.34.1","shop.local"]`},
		"Automatic is pinned":        {given{pinned: "1.32.1", documents: []string{deckhouse("Cluster", "kubernetesVersion: Automatic")}}, "version", `"1.32.1"`},
		"so is a minor's patch":      {given{pinned: "1.33.1", documents: []string{commander}}, "version", `"1.33.1"`},
		"Commander's registry": {with(deckhouse("Init", "deckhouse: {imagesRepo: r.example.org/k8s, registryScheme: HTTP, registryDockerCfg: "+config+"}")),
			"[cluster.imageRepository,registry]", `["r.example.org/k8s",{"plain":true,"auths":{"r.example.org":"dTpw"}}]`},
		"the profile's registry": {given{spec: "repositoryConfig: {commonUrl: mirror.example.org}"}, "cluster.imageRepository", `"mirror.example.org"`},
		"flags merge by name": {given{spec: apiFlags, documents: []string{kubeadm("Cluster", "apiServer: {extraArgs: [{name: v, value: '4'}]}")}},
			`cluster.apiServer.extraArgs.[#(name=="v")#.value,#(name=="profiling").value,#(name=="authorization-mode").value]`, `[["4"],"true","Node,RBAC"]`},
		"a skipped kube-proxy": {given{spec: "kubeadmControlPlaneConfiguration: {initConfiguration: {skipPhases: [addon/kube-proxy]}}"}, "cluster.proxy", `{"disabled":true}`},
		"the kubelet's": {given{spec: "kubeletConfiguration: {maxPods: 50, enableProfilingdeployers.Handler: false}", documents: []string{
			"{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, rotateCertificates: false}"}},
			"kubelet.[maxPods,rotateCertificates,cgroupDriver,enableProfiling*]", `[50,false,"systemd"]`},
		"a lone control plane takes pods": {with(), "hosts.#.taints", `[]`},
		"one with workers does not":       {with(host("host: b, role: worker")), "hosts.#.taints.0.effect", `["NoSchedule"]`},
	} {
		t.Run(name, func(t *testing.T) {
			if got := gjson.GetBytes(tree.From(test.must(t), v1.Position{}).AppendJSON(nil), test.query).Raw; got != test.want {
				t.Errorf("\n got %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestWhatCannotBeHonouredIsRefusedByName(t *testing.T) {
	for want, g := range map[string]given{
		`cannot honour "deckhouse.io/v1 YandexClusterConfiguration"`: with(deckhouse("YandexCluster", "")),
		"cannot honour the flag cluster-cidr":                        with(kubeadm("Cluster", "controllerManager: {extraArgs: [{name: cluster-cidr, value: 10.1.0.0/16}]}")),
		"cannot honour the flag data-dir":                            {spec: "kubeadmControlPlaneConfiguration: {clusterConfiguration: {etcd: {local: {extraArgs: {data-dir: /x}}}}}"},
		"without its dashes":                                         with(kubeadm("Cluster", "scheduler: {extraArgs: [{name: --v, value: '2'}]}")),
		"clusterDomain must be the cluster's":                        {spec: "kubeletConfiguration: {clusterDomain: other.local}"},
		`did you mean "kubeadm.k8s.io/v1beta4 ClusterConfiguration"`: with(strings.Replace(kubeadm("Cluster", ""), "beta4", "beta3", 1)),
		"f:7: the kubeadm driver cannot honour proxy":                with(deckhouse("Cluster", "proxy: {httpProxy: x}")),
		`clusterType: "Cloud"`:                                       with(deckhouse("Cluster", "clusterType: Cloud")),
		`defaultCRI: "Docker"`:                                       with(deckhouse("Cluster", "defaultCRI: Docker")),
		"cannot honour releaseChannel":                               with(deckhouse("Init", "deckhouse: {releaseChannel: Stable}")),
		"registryDockerCfg must be":                                  with(deckhouse("Init", "deckhouse: {registryDockerCfg: abc}")),
		"cannot honour etcd.external":                                with(kubeadm("Cluster", "etcd: {external: {endpoints: [x]}}")),
		`did you mean "podSubnet"`:                                   with(kubeadm("Cluster", "networking: {podSubent: 10.0.0.0/8}")),
		"overlap":                                                    with(kubeadm("Cluster", "networking: {podSubnet: 10.0.0.0/8}")),
		"would be lost with it":                                      with(kubeadm("Cluster", "controlPlaneEndpoint: 'a:6443'")),
		"kubernetesVersion must be":                                  with(kubeadm("Cluster", "kubernetesVersion: v1.29.0")),
		"knows no patch version of Kubernetes 1.40":                  with(kubeadm("Cluster", "kubernetesVersion: '1.40'")),
		"cannot honour taints":                                       with(kubeadm("Join", "nodeRegistration: {taints: [{key: x}]}")),
		`cannot skip the phase "preflight"`:                          with(kubeadm("Init", "skipPhases: [preflight]")),
		`did you mean "maxPods"`:                                     with("{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, maxPod: 1}"),
		"there is another":                                           with(login),
		"two SSHHosts have the host A":                               with(host("host: A")),
		`host "b; reboot" is not`:                                    with(host("host: 'b; reboot'")),
		`label "a b"`:                                                with(host("host: b, labels: {a b: c}")),
		"cannot honour preKubeadmCommands":                           {spec: "kubeadmControlPlaneConfiguration: {preKubeadmCommands: [x]}"},
		`time_zone "../../etc/shadow"`:                               {spec: "time_zone: ../../etc/shadow"},
		"ntpServers":                                                 {spec: `ntpServers: ["a\nb"]`},
		"value of one line":                                          {spec: `nodeSettings: {sysctls: {vm.a: "1\nvm.b = 2"}}`},
		"clean, absolute path":                                       {spec: "nodeSettings: {files: [{path: /etc/../x}]}"},
		"kubernetesMirror must be":                                   {spec: "packages: {kubernetesMirror: 'http://a/ main'}"},
	} {
		if _, problems := g.read(t); !strings.Contains(problems.Errors().Error(), want) {
			t.Errorf("got %q, want %q", problems, want)
		}
	}
}

func TestWhatAChangeTakes(t *testing.T) {
	version := func(v string) string { return kubeadm("Cluster", "kubernetesVersion: "+v) }
	worker := host("host: w, role: worker")
	built := with(worker, version("v1.33.4")).must(t)
	for name, test := range map[string]struct {
		given
		want string
	}{
		"an upgrade":        {with(worker, version("v1.34.3")), "upgrade from 1.33.4 to 1.34.3, draining one node at a time: a, then w"},
		"a skipped minor":   {with(worker, version("v1.35.0")), "Kubernetes cannot skip a minor version, from 1.33.4 to 1.35.0; upgrade to 1.34 first"},
		"a downgrade":       {with(worker, version("v1.33.3")), "Kubernetes cannot go down, from 1.33.4 to 1.33.3"},
		"a new subnet":      {with(worker, version("v1.33.4, networking: {podSubnet: 10.1.0.0/16}")), `the pod subnet cannot change once the cluster is built; set it back from "10.1.0.0/16" to "172.16.0.0/16"`},
		"a new role":        {with(host("host: w"), version("v1.33.4")), "the role, nodeName and nodeAddress of host w cannot change; remove it in one change, and add it in the next"},
		"a kubelet setting": {given{spec: "kubeletConfiguration: {maxPods: 9}", documents: []string{worker, version("v1.33.4")}}, "restart each kubelet with its new settings, one at a time"},
		"other hosts": {with(host("host: b"), host("host: c"), host("host: x, role: worker"), version("v1.33.4")),
			"join hosts b, c to the control plane and etcd, one at a time|join host x as a worker|drain host w, take it out of the cluster, and reset it"},
	} {
		next := test.must(t)
		got := blueprint.Refusals(built, next)
		if got == nil {
			got = blueprint.Steps(built, next)
		}
		if strings.Join(got, "|") != test.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
	if got := blueprint.Refusals(nil, with(host("host: b")).must(t)); len(got) != 1 {
		t.Errorf("two control planes: got %q", got)
	}
}

func TestEachLineOfASecretIsHidden(t *testing.T) {
	if got := blueprint.Hide("a second line, hunter2x", []string{"first line\n  second line\n", "hunter2", "hunter2x"}); got != "a (hidden), (hidden)" {
		t.Errorf("got %q", got)
	}
}

func TestTheErrorAboutAnImageRepositoryMasksItsPassword(t *testing.T) {
	t.Parallel()
	for _, repository := range []string{"u:hunter2@example.org/k8s", "https://u:hunter2@example.org", "hunter2@example.org"} {
		for _, g := range []given{
			with(kubeadm("Cluster", "imageRepository: '"+repository+"'")),
			{spec: "repositoryConfig: {commonUrl: '" + repository + "'}"},
		} {
			_, problems := g.read(t)
			if said := problems.Error(); strings.Contains(said, "hunter2") || !strings.Contains(said, "xxxxx@example.org") {
				t.Errorf("%s: got %s", repository, said)
			}
		}
	}
}

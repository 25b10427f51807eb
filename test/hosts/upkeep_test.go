//go:build hosts

package hosts_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/ssh"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// A shell that met one of these as code would leave /hit behind.
const (
	password = `p'a"s $(touch /hit) \s marker`
	oddPath  = `/etc/it's "$(touch hit)"; x`
)

// serve runs a handler on the switch, and returns its address.
func (s *site) serve(handler http.Handler) string {
	listener, server := must(net.Listen("tcp", "10.77.0.1:0")), &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	s.t.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String()
}

// registry serves the lab's images to those who know a password.
func (s *site) registry() string {
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	host := s.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="lab"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, r)
	}))
	for _, pattern := range []string{"*.tar", "amd64/images/*.tar", "amd64/images/*/*.tar"} {
		for _, file := range must(filepath.Glob(filepath.Join(os.Getenv("LAB"), "bundle/v*", pattern))) {
			tag := must(tarball.LoadManifest(func() (io.ReadCloser, error) { return os.Open(file) }))[0].RepoTags[0]
			to := must(name.NewTag(strings.Replace(tag, "lab.invalid", host+"/k8s", 1), name.Insecure))
			s.ok(remote.Write(to, must(tarball.ImageFromPath(file, nil)), remote.WithAuth(&authn.Basic{Username: "u", Password: password})))
		}
	}
	return host
}

// commanderTemplate has Commander's documents, and an endpoint of the user's.
const commanderTemplate = `
apiVersion: slipway.dev/v1
kind: Template
metadata: {name: static}
spec:
  version: 1
  parameters:
    - {key: key, type: string, format: password}
    - {key: password, type: string, format: password}
    - {key: dockerConfig, type: string, format: password}
    - {key: registry, type: string}
    - {key: busybox, type: string}
    - {key: kubernetes, type: string, default: "1.33"}
    - {key: maxPods, type: number, default: 50}
    - {key: flag, type: string, default: v}
  groups: [{name: network, file: %q}]
  infrastructure:
    driver: kubeadm
    sections:
      - name: all
        body: |
          apiVersion: dhctl.deckhouse.io/v1
          kind: SSHConfig
          sshUser: ops
          sshAgentPrivateKeys: [{key: {{ .key }}, passphrase: {{ .password }} }]
          sudoPassword: {{ .password }}
          sshBastionHost: 10.77.0.13
          sshBastionUser: jump
          sshBastionPassword: {{ .password }}
          ---
          {apiVersion: dhctl.deckhouse.io/v1, kind: SSHHost, host: 10.77.0.11}
          ---
          {apiVersion: dhctl.deckhouse.io/v1, kind: SSHHost, host: 10.77.0.12, role: worker, labels: {disk: ssd}, taints: [{key: slow, effect: PreferNoSchedule}]}
          ---
          {apiVersion: deckhouse.io/v1, kind: ClusterConfiguration, clusterType: Static, kubernetesVersion: {{ .kubernetes }}, podSubnetCIDR: 10.244.0.0/16}
          ---
          {apiVersion: deckhouse.io/v1, kind: StaticClusterConfiguration, internalNetworkCIDRs: [10.77.0.0/24]}
          ---
          apiVersion: deckhouse.io/v1
          kind: InitConfiguration
          deckhouse: {imagesRepo: "{{ .registry }}/k8s", registryScheme: HTTP, registryDockerCfg: {{ .dockerConfig }} }
          ---
          apiVersion: kubeadm.k8s.io/v1beta4
          kind: ClusterConfiguration
          controlPlaneEndpoint: api.lab.invalid
          certificateValidityPeriod: 2000h
          dns: {disabled: true}
          scheduler: {extraArgs: [{name: {{ .flag }}, value: "2"}]}
          ---
          {apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, maxPods: {{ .maxPods }} }
          ---
          {apiVersion: kubeproxy.config.k8s.io/v1alpha1, kind: KubeProxyConfiguration, conntrack: {maxPerCore: 0}}
---
apiVersion: slipway.dev/v1
kind: ClusterProfile
metadata: {name: mirrored}
spec:
  packages: {kubernetesMirror: "http://%[2]s", containerdMirror: "http://%[2]s"}
  kubeletConfiguration: {failSwapOn: false, imageGCHighThresholdPercent: 100, evictionHard: {nodefs.available: "0%%", imagefs.available: "0%%"}}
  nodeSettings:
    files:
      - {path: /etc/hosts, content: "127.0.0.1 localhost h1 h2\n10.77.0.11 api.lab.invalid\n"}
      - {path: %[3]q, mode: 0600, content: "$(touch /hit)"}
---
apiVersion: slipway.dev/v1
kind: Cluster
metadata: {name: oslo-1}
spec:
  template: {name: static, version: 1}
  profile: mirrored
  values: {key: {fromFile: locked-key}, password: %[4]q, dockerConfig: %[5]s, registry: "%[6]s", busybox: "%[6]s/k8s/busybox:1", %[7]s}
`

func TestPackagesABastionAndUpkeep(t *testing.T) {
	s := newSite(t, 1, 2, 3)
	mirror, images := s.serve(http.FileServer(http.Dir(filepath.Join(os.Getenv("LAB"), "mirror")))), s.registry()
	s.write(filepath.Join(s.Dir, "locked-key"), string(pem.EncodeToMemory(must(ssh.MarshalPrivateKeyWithPassphrase(s.key, "", []byte(password))))))
	s.on(3, "useradd -m jump; chpasswd << 'END'\njump:"+password+"\nEND")
	for _, host := range []int{1, 2} {
		s.on(host, "useradd -m -G sudo ops; chpasswd << 'END'\nops:"+password+`
END
			mv /root/.ssh ~ops; chown -R ops ~ops/.ssh; iptables -A INPUT -p tcp --dport 22 ! -s 10.77.0.13 -j REJECT
			systemctl stop containerd; dpkg --remove containerd
			# The host has both sources already, with keys in other places, and a mirror in containerd's old form.
			curl -fsS -o /usr/share/keyrings/own.asc http://`+mirror+`/linux/debian/gpg
			echo 'deb [signed-by=/usr/share/keyrings/own.asc] http://`+mirror+`/core:/stable:/v1.33/deb/ /' > /etc/apt/sources.list.d/kubernetes.list
			echo 'deb [signed-by=/usr/share/keyrings/own.asc] http://`+mirror+`/linux/debian bookworm stable' > /etc/apt/sources.list
			printf '[plugins."io.containerd.grpc.v1.cri".registry.mirrors."own.invalid"]\nendpoint = ["http://`+images+`"]\n' >> /etc/containerd/config.toml`)
	}
	declare := func(values string) []string {
		config := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, `{"auths": {%q: {"username": "u", "password": %q}}}`, images, password))
		network := must(filepath.Abs("../../examples/machines/templates/kubeadm/network.yaml"))
		file := s.write(filepath.Join(s.Dir, "fleet.yaml"), fmt.Sprintf(commanderTemplate, network, mirror, oddPath, password, config, images, values))
		return []string{"apply", "--yes", "-f", file, "--wait", "--timeout", "20m"}
	}
	s.part("report all that is wrong with the hosts", func() {
		s.on(1, "systemd-run -q --unit squatter busybox httpd -f -p 6443")
		s.on(2, "hostname h1")
		s.expect(s.fails(declare("")...), "10.77.0.11: something listens on port 6443", "10.77.0.12: its node would be named h1")
		s.on(1, "systemctl stop squatter; test ! -e /var/lib/slipway")
		s.on(2, "hostname h2")
	})
	s.part("create from packages and a registry, through a bastion, with a cancellation on the way", func() {
		s.slipway("cluster", "retry", cluster, "--wait=false")
		s.eventually("images are being pulled", 3*time.Minute, func() bool { return strings.Contains(s.slipway("cluster", "logs", cluster), "Pulling images") })
		s.slipway("cluster", "cancel", cluster)
		s.expect(s.fails("wait", "cluster", cluster), "CreationFailed: cancelled by admin")
		s.slipway("cluster", "retry", cluster)
		s.slipway("wait", "cluster", cluster)
		s.expect(s.on(1, "kubectl -n kube-system rollout status daemonset/kube-proxy; kubectl get node h2 -o yaml; apt-mark showhold"), "disk: ssd", "key: slow", `pods: "50"`, "kubelet")
		s.expect(s.slipway("cluster", "kubeconfig", cluster), "https://api.lab.invalid:6443")
		s.on(2, "apt-get update; kubeadm config images pull --image-repository own.invalid/k8s --kubernetes-version v1.33.4 2>&1 | grep Pulled")
	})
	s.part("change the kubelet's settings; and the scheduler's, to a flag that it refuses", func() {
		s.expect(s.fails(declare("maxPods: 60, flag: no-such-flag")...), "no-such-flag", "has its old settings again")
		s.slipway(declare("maxPods: 60, flag: kube-api-burst")...)
		s.expect(s.on(1, "pgrep -a kube-scheduler; kubectl get nodes -o jsonpath={..capacity.pods}"), "--kube-api-burst=2", "60 60")
	})
	s.part("find what was broken by hand, and mend it", func() {
		s.on(1, "kubectl delete namespace slipway-system --wait=false; kubectl delete -n slipway-system deployment slipway-agent --ignore-not-found; echo '# x' >> /etc/hosts")
		s.on(2, "kubeadm reset --force")
		s.expect(s.slipway("cluster", "check", cluster), "start the agent", "restore /etc/hosts on host 10.77.0.11", "reset host 10.77.0.12")
		s.slipway("approve", s.status().OpenPlan, "--wait")
		s.slipway("cluster", "check", cluster)
		if status := s.status(); status.Infrastructure != v1.InfrastructureReady {
			t.Fatalf("got %+v", status.Machines)
		}
	})
	s.part("stop at a changed host key, and renew the certificates", func() {
		before := s.status().Machines.CertificatesExpire
		s.on(2, "rm /etc/ssh/ssh_host_*; ssh-keygen -A; systemctl restart ssh")
		s.expect(s.fails("cluster", "renew-certificates", cluster), "the SSH host key of 10.77.0.12 has changed")
		s.slipway("cluster", "retry", cluster, "--trust-host", "10.77.0.12")
		if after := s.status().Machines.CertificatesExpire; !after.After(before) || time.Until(after) > 2000*time.Hour {
			t.Fatalf("they expired at %s, and now at %s", before, after)
		}
	})
	s.part("upgrade from packages, with one control plane, once the registry has the images", func() {
		rule := "-p tcp --dport " + strings.Split(images, ":")[1] + " -j REJECT"
		s.on(1, "iptables -A OUTPUT "+rule)
		s.expect(s.fails(declare(`maxPods: 60, flag: kube-api-burst, kubernetes: "1.34"`)...), "switch to "+images+"/k8s/pause:3.10.1")
		s.expect(s.on(2, "cat /etc/containerd/config.toml"), "pause:3.10'")
		s.on(1, "iptables -D OUTPUT "+rule)
		s.slipway("cluster", "retry", cluster)
		s.expect(s.on(1, "kubectl get nodes -o jsonpath={..kubeletVersion}; kubectl -n kube-system get daemonset kube-proxy -o yaml"), "v1.34.3 v1.34.3", "kube-proxy:v1.34.3")
	})
	s.part("destroy, having shown no secret and run no value", func() {
		for _, host := range []int{1, 2} {
			s.expect(s.on(host, `stat -c '%a %n' /etc/it*; cat /etc/it*; test ! -e /hit`), "600 "+oddPath, "$(touch /hit)")
		}
		s.slipway("delete", "cluster", cluster, "--destroy")
		s.expectClean(1, 2)
		s.on(1, "! grep api.lab /etc/hosts && grep -q h1 /etc/hosts && ! ls /etc/it* 2> /dev/null")
		logs := string(must(os.ReadFile(s.Server.Log)))
		for _, task := range s.tasks() {
			logs += s.slipway("cluster", "logs", cluster, "--task", fmt.Sprint(task.Number))
		}
		if strings.Contains(logs, "marker") || strings.Contains(logs, "slipway_agent_") {
			t.Errorf("a secret is in:\n%s", logs)
		}
	})
}

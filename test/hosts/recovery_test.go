//go:build hosts

package hosts_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// expireControlPlane has kubeadm give a control plane certificates that last for a second.
const expireControlPlane = `
cat > /tmp/short.yaml << END
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $(kubeadm version -o short)
certificateValidityPeriod: 1s
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: $(hostname -i)}
END
kubeadm certs renew all --config /tmp/short.yaml`

// expireKubelet replaces a kubelet's client certificate with one that expired a day ago.
func (s *site) expireKubelet(host int) {
	const current = "/var/lib/kubelet/pki/kubelet-client-current.pem"
	read := func(host int, files string) tls.Certificate {
		text := []byte(s.on(host, "cat "+files))
		return must(tls.X509KeyPair(text, text))
	}
	ca, own := read(1, "/etc/kubernetes/pki/ca.{crt,key}"), read(host, current)
	own.Leaf.NotBefore, own.Leaf.NotAfter = time.Now().AddDate(-1, 0, -1), time.Now().AddDate(0, 0, -1)
	signed := must(x509.CreateCertificate(rand.Reader, own.Leaf, ca.Leaf, own.Leaf.PublicKey, ca.PrivateKey))
	s.on(host, fmt.Sprintf("key=$(sed -n '/BEGIN.*KEY/,$p' %s); printf '%%s\\n' '%s' \"$key\" > %[1]s",
		current, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})))
}

// localVolume is a pod with a volume on the disk that also has the kubelet's folder.
const localVolume = `kubectl create -f - << 'END'
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, local: {path: /var/data},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [h4]}]}]}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: database}, spec: {terminationGracePeriodSeconds: 1, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],
  containers: [{name: main, image: "lab.invalid/busybox:1", command: [sleep, "9999"], volumeMounts: [{name: data, mountPath: /data}]}]}}
END
kubectl wait --for condition=Ready --timeout 3m pod/database`

func TestClosedPortsExpiredCertificatesAndABusyVolume(t *testing.T) {
	const both = `kubernetes: "1.33", controlPlanes: [vm-1], workers: [vm-4]`
	s := newSite(t, 1, 4)
	s.part("name the closed ports, and change no host", func() {
		// The first rule is firewalld's. The second looks like a port that nothing listens on.
		s.on(1, "iptables -A INPUT -p tcp --dport 6443 -j REJECT --reject-with icmp-admin-prohibited")
		s.on(4, "iptables -A INPUT -p tcp --dport 10250 -j REJECT")
		s.expect(s.fails(append(s.declare(both), "--wait", "--timeout", "2m")...),
			"host 10.77.0.11: TCP port 6443 is closed to host 10.77.0.14 (no route to host)",
			"host 10.77.0.14: TCP port 10250 is closed to host 10.77.0.11 (connection refused)")
		for _, host := range []int{1, 4} {
			s.on(host, `test ! -e /var/lib/slipway; test -z "$(ss -Hltn | grep -E ':(2379|2380|6443|10250) ')"; iptables -F INPUT`)
		}
	})
	s.part("create it on Debian's containerd, with a network plugin in the standard folder", func() {
		s.on(4, "mkdir -p /opt/cni/bin; mv /usr/lib/cni/bridge /opt/cni/bin/")
		s.slipway("cluster", "retry", cluster)
		s.slipway("wait", "cluster", cluster)
		s.expect(s.on(4, "cat /var/lib/kubelet/config.yaml"), "nodeStatusReportFrequency: 5m0s")
	})
	s.part("renew on demand while the certificates have expired", func() {
		etcd := s.on(1, "pgrep -x etcd")
		s.on(1, expireControlPlane)
		s.eventually("the API refuses its admin", time.Minute, func() bool {
			return s.on(1, "kubectl get nodes > /dev/null 2>&1 || echo refused") == "refused"
		})
		s.slipway("cluster", "renew-certificates", cluster)
		s.awaitNodes("1.33.4", 1, 4)
		if now := s.on(1, "pgrep -x etcd"); now != etcd {
			t.Errorf("etcd was process %s, and is now %s", etcd, now)
		}
	})
	s.part("renew by itself after the hosts were off until even the kubelets' certificates expired", func() {
		s.on(1, expireControlPlane)
		for _, host := range []int{4, 1} {
			s.expireKubelet(host)
			s.power("down", host)
			s.power("up", host)
		}
		s.expect(s.fails("cluster", "check", cluster), "the certificates of host 10.77.0.11 expired")
		s.eventually("they are renewed", 8*time.Minute, func() bool { return s.status().Infrastructure == v1.InfrastructureReady })
		renewed := slices.ContainsFunc(s.tasks(), func(task v1.Task) bool { return task.Kind == v1.TaskRenew && task.State == v1.TaskSucceeded })
		if end := s.status().Machines.CertificatesExpire; !renewed || time.Until(end) < 360*24*time.Hour {
			t.Fatalf("they expire at %s, after %+v", end, s.tasks())
		}
		s.awaitNodes("1.33.4", 1, 4)
	})
	s.part("remove a host whose local volume is busy", func() {
		s.on(4, "mkdir -p /var/data /var/lib/kubelet/volumes; echo precious | tee /var/data/file /var/lib/kubelet/volumes/file /var/lib/slipway/slipway.db")
		s.on(1, localVolume)
		// A process outside the pod, such as a backup, keeps the kubelet from unmounting the volume.
		s.on(4, `systemd-run -q --unit backup --working-directory "$(echo /var/lib/kubelet/pods/*/volumes/*local-volume/data)" sleep 9999`)
		s.on(1, "kubectl delete pod database --force")
		s.change(`kubernetes: "1.33", controlPlanes: [vm-1], workers: []`, "--approve")
		s.awaitNodes("1.33.4", 1)
		kept := s.on(4, "cat /var/data/file /var/lib/kubelet/volumes/file /var/lib/slipway/slipway.db || true")
		if strings.Count(kept, "precious") != 3 {
			t.Fatalf("data is lost:\n%s", kept)
		}
		s.on(4, "systemctl is-active backup; rm -r /var/lib/kubelet/volumes /var/lib/slipway/slipway.db; ls -AR /var/lib/{kubelet,slipway}; rmdir /var/lib/{kubelet,slipway}")
		s.expectClean(4)
	})
}

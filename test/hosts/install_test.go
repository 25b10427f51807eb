//go:build hosts

package hosts_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/slipway-fleet/slipway/test/lab"
)

// upload puts a file in the first host's /var/tmp, and returns its path there.
func (s *site) upload(file string) string {
	path := filepath.Join("/var/tmp", filepath.Base(file))
	s.write(filepath.Join(os.Getenv("LAB_HOSTS"), "h1", path), string(must(os.ReadFile(file))))
	return path
}

func TestThePackageRunsTheServer(t *testing.T) {
	s := newSite(t, 1)
	deb := s.upload("../../dist/slipway-linux-" + runtime.GOARCH + ".deb")
	const ready = "timeout 60 sh -c 'until curl -fs 127.0.0.1:8420/readyz; do sleep 0.2; done'; export SLIPWAY_TOKEN=$(cat /var/lib/slipway/admin-token); "
	s.on(1, "dpkg -i "+deb+"; ! systemctl is-active slipway; systemctl enable --now slipway")
	s.expect(s.on(1, ready+"cd /var/tmp; slipway init fleet; slipway apply -f fleet --yes; ps -o user= -C slipway; curl -fsL 127.0.0.1:8420"), "Released to cluster dev", "\nslipway\n", "/assets/")

	before := s.on(1, "systemctl show slipway -p MainPID")
	s.expect(s.on(1, "dpkg -i "+deb+"; "+ready+"slipway get clusters"), "starter")
	if s.on(1, "systemctl show slipway -p MainPID") == before {
		t.Error("an upgrade has not restarted the server")
	}
	s.expect(s.on(1, "dpkg --purge slipway; pgrep slipway || echo stopped; ls /var/lib/slipway"), "stopped", "encryption.key", "slipway.db")
}

func TestTheChartRunsTheServerAndTheOperator(t *testing.T) {
	const url, token = "https://10.77.0.11:30420", "the admin token of the chart"
	s := newSite(t, 1)
	var image string
	s.part("make a cluster with kube-proxy, and leave it to itself", func() {
		s.on(1, "ctr -n k8s.io images import "+s.upload(filepath.Join(os.Getenv("LAB"), "bundle/v1.34.3/kube-proxy.tar")))
		image = regexp.MustCompile(`docker.io/\S+`).FindString(s.on(1, "ctr -n k8s.io images import "+s.upload("../../bin/slipway-image.tar")))
		args := s.declare(`controlPlanes: [vm-1]`)
		edit := func(file, old, with string) {
			s.write(file, strings.Replace(string(must(os.ReadFile(file))), old, with, 1))
		}
		edit(args[len(args)-1], "addon/kube-proxy, ", "")
		// The hosts share a kernel, so kube-proxy may not size its table of connections.
		templates := filepath.Join(s.Dir, "templates")
		s.ok(os.CopyFS(templates, os.DirFS(args[3])))
		args[3] = templates
		edit(filepath.Join(templates, "kubeadm/machines.yaml"), "", "{apiVersion: kubeproxy.config.k8s.io/v1alpha1, kind: KubeProxyConfiguration, conntrack: {maxPerCore: 0}}\n---\n")
		s.slipway(append(args, "--wait", "--timeout", "10m")...)
		s.write(filepath.Join(s.Dir, "admin.kubeconfig"), s.slipway("cluster", "kubeconfig", cluster))
		s.slipway("delete", "cluster", cluster, "--forget")
		s.on(1, "kubectl delete namespace slipway-system; kubectl delete deployment hello")
		s.Server.Stop()
	})
	kubeconfig := filepath.Join(s.Dir, "admin.kubeconfig")
	helm := func(values ...string) {
		t.Helper()
		args := []string{"upgrade", "--install", "slipway", "../../deploy/chart", "-n", "slipway", "--kubeconfig", kubeconfig, "--wait", "--set", "image=" + image, "--set", "url=" + url,
			"--set", strings.Join(append(values, "server.service.type=NodePort", "server.service.nodePort=30420"), ",")}
		if out, err := exec.Command(must(lab.Helm(t.Context())), args...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s\n%s", err, out, s.on(1, "kubectl -n slipway describe pods; kubectl -n slipway logs deployment/slipway || true"))
		}
	}
	trust := func() {
		ca := s.write(filepath.Join(s.Dir, "ca.crt"), s.on(1, "kubectl -n slipway exec deployment/slipway -- /slipway ca --data /data"))
		s.Env = []string{"SLIPWAY_SERVER=" + url, "SLIPWAY_TOKEN=" + token, "SLIPWAY_CA_FILE=" + ca}
		s.eventually("the Service leads to the server", time.Minute, func() bool { return s.Command(t.Context(), "whoami").Run() == nil })
	}
	fleet := filepath.Join(s.Dir, "fleet")
	setPods := func(pods string) {
		t.Helper()
		s.slipway("apply", "--yes", "--wait", "-f", s.write(filepath.Join(s.Dir, "dev.yaml"),
			"{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: dev}, spec: {template: {name: starter, version: 1}, values: {team: shop, pods: "+pods+"}}}"))
		s.expect(s.on(1, "kubectl -n shop get resourcequota team -o jsonpath={.spec.hard.pods}"), pods)
	}

	s.part("install one replica on a volume, and see an agent sync", func() {
		s.on(1, fmt.Sprintf(`kubectl create namespace slipway; kubectl label namespace slipway pod-security.kubernetes.io/enforce=restricted
			kubectl -n slipway create secret generic slipway --from-literal SLIPWAY_ENCRYPTION_KEY=%s --from-literal SLIPWAY_ADMIN_TOKEN=%q
			mkdir /var/lib/volume; kubectl create -f - << 'END'
{apiVersion: v1, kind: PersistentVolume, metadata: {name: volume}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 10Gi}, local: {path: /var/lib/volume},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}}}}
END`, s.slipway("key", "generate"), token))
		helm()
		trust()
		s.slipway("init", fleet)
		s.slipway("apply", "--yes", "-f", fleet)
		s.on(1, "kubectl apply -f "+s.upload(s.write(filepath.Join(s.Dir, "join.yaml"), s.slipway("cluster", "join", "dev", "--image", image))))
		s.slipway("wait", "cluster", "dev")
		setPods("31")
	})
	s.part("add the operator, and read a cluster through its webhook", func() {
		s.on(1, fmt.Sprintf(`kubectl -n slipway create secret generic slipway-operator --from-literal token=%s --from-file ca.crt=%s
			kubectl create namespace fleet; kubectl -n fleet create secret generic registry --from-literal token=secret`,
			s.slipway("token", "create", "operator", "--role", "author", "--role", "policy"), s.upload(filepath.Join(s.Dir, "ca.crt"))))
		helm("operator.enabled=true", "operator.bind.fleet=default")
		s.on(1, "kubectl wait --for create crd/templates.slipway.dev; kubectl wait --for condition=Established crd/templates.slipway.dev")
		for _, file := range []string{"templates/edge-v1.yaml", "templates/edge-v2.yaml"} {
			s.on(1, fmt.Sprintf("kubectl apply -f %s; kubectl wait --for condition=Ready --timeout 1m -f %[1]s", s.upload("../../examples/kubectl/"+file)))
		}
		s.on(1, fmt.Sprintf("kubectl apply -f %s; kubectl wait --for jsonpath={.status.uuid} --timeout 1m -f %[1]s", s.upload("../../examples/kubectl/oslo-1.yaml")))
		s.expect(s.on(1, "kubectl -n fleet get edgeclusters.v1.fleet.example.org,edgeclusters.v2.fleet.example.org -o jsonpath={..apiVersion}"), "org/v1", "org/v2")
		s.expect(s.slipway("get", "clusters"), "oslo-1")
	})
	s.part("move to two replicas on PostgreSQL", func() {
		rules := filepath.Join(os.TempDir(), filepath.Base(os.Getenv("LAB_HOSTS"))+".conf")
		s.ok(os.WriteFile(rules, []byte("host all all all trust\n"), 0o644))
		t.Cleanup(func() { _ = os.Remove(rules) })
		postgres := must(lab.StartPostgres(t.Context(), "listen_addresses=127.0.0.1,10.77.0.1", "hba_file="+rules))
		t.Cleanup(func() { _ = postgres.Stop() })
		s.ok(exec.Command("ip", "route", "replace", "10.244.11.0/24", "via", "10.77.0.11").Run())
		database := strings.Replace(must(postgres.NewDatabase(t.Context())), "127.0.0.1", "10.77.0.1", 1)
		s.on(1, fmt.Sprintf(`kubectl -n slipway exec deployment/slipway -- /slipway backup --data /data - > /var/tmp/backup
			kubectl -n slipway exec -i deployment/slipway -- /slipway restore --database %q - < /var/tmp/backup
			kubectl -n slipway patch secret slipway -p '{"stringData": {"SLIPWAY_DATABASE": %[1]q}}'`, database))
		helm("server.database=postgresql", "server.replicas=2")
		trust()
		s.slipway("cluster", "unhold", "dev", "--yes", "--approve")
		s.on(1, "kubectl -n slipway delete $(kubectl -n slipway get pods -l app.kubernetes.io/name=slipway -o name | head -n 1)")
		setPods("32")
	})
}

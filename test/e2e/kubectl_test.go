package e2e

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

func TestATemplateIsAKubernetesAPIWhoseVersionsConvert(t *testing.T) {
	parallel(t, 1, 2)
	const example = "../../examples/kubectl/"
	s, management, edge := newSite(t), planes[2], planes[1]
	s.kubectl(management, "create", "namespace", "fleet")
	s.kubectl(management, "create", "secret", "generic", "registry", "-n", "fleet", "--from-literal", "token=open sesame")
	s.operator(management, "--server", s.URL, "--bind", "fleet=default", "--quiet-time", "200ms")
	publish := func(file string) {
		s.kubectl(management, "apply", "-f", example+"templates/"+file)
		s.kubectl(management, "wait", "--for=condition=Ready", "-f", example+"templates/"+file)
	}
	kstatus := func(want status.Status, manifest string) {
		t.Helper()
		var o unstructured.Unstructured
		s.ok(o.UnmarshalJSON([]byte(manifest)))
		if got, err := status.Compute(&o); err != nil || got.Status != want {
			t.Errorf("kstatus gives %v, %v; want %s", got, err, want)
		}
	}
	publish("edge-v1.yaml")
	manifest := s.read(example + "oslo-1.yaml")
	changed := func(pairs ...string) string {
		return s.file("edge.yaml", strings.NewReplacer(pairs...).Replace(manifest))
	}
	s.refused(management, "should be less than or equal to 9", "apply", "-f", changed("site: oslo", "replicas: 10"))
	s.refused(management, `unknown field "spec.values.hots"`, "apply", "-f", changed("host:", "hots:"))

	kstatus(status.InProgressStatus, s.kubectl(management, "apply", "-f", changed(), "-o", "json"))
	s.kubectl(management, "wait", "--for=jsonpath={.status.release}=1", "-f", changed())
	s.agent("oslo-1", edge)
	s.kubectl(management, "wait", "--for=condition=Ready", "-f", changed())
	kstatus(status.CurrentStatus, s.kubectl(management, "get", "-f", changed(), "-o", "json"))
	s.expect(edge, "configmap shop", ".data", `{"replicas":"2","site":"oslo","url":"https://oslo.example.org"}`)
	s.expect(edge, "secret registry", ".data.token", "b3BlbiBzZXNhbWU=")
	s.refused(management, "site is immutable", "apply", "-f", changed("site: oslo", "site: rome"))
	s.refused(management, "site is immutable, so it cannot be removed", "apply", "-f", changed("site: oslo", ""))

	publish("edge-v2.yaml")
	for version, key := range map[string]string{"v1": "host", "v2": "domain"} {
		s.expect(management, "edgeclusters."+version+".fleet.example.org oslo-1 -n fleet", ".spec",
			`{"templateVersion":1,"values":{"`+key+`":"oslo.example.org","site":"oslo","token":{"secretKeyRef":{"key":"token","name":"registry"}}}}`)
	}
	s.eventually("kubectl explains the field", func() bool { // The API server publishes a schema a little after it serves it.
		out, _ := management.Kubectl(t.Context(), "explain", "edgecluster.spec.values.domain", "--api-version", "fleet.example.org/v2").CombinedOutput()
		return strings.Contains(string(out), "The shop is served under it")
	})
	diff := func(file string, args ...string) (lines string) {
		cmd := management.Kubectl(t.Context(), append([]string{"diff", "-f", file}, args...)...)
		out, err := cmd.Output()
		if failure, ok := errors.AsType[*exec.ExitError](err); ok && failure.ExitCode() != 1 {
			t.Fatalf("%s", failure.Stderr)
		}
		for line := range strings.Lines(string(out)) {
			if (line[0] == '+' || line[0] == '-') && line[1] == ' ' && !strings.Contains(line, "generation:") && !strings.Contains(line, `{"apiVersion"`) { // The last is kubectl's own copy.
				lines += strings.Join(strings.Fields(line), " ") + "; "
			}
		}
		return lines
	}
	inV2 := []string{"org/v1", "org/v2", "host:", "domain:"}
	upgrade := append([]string{"templateVersion: 1", "templateVersion: 2"}, inV2...)
	for _, args := range [][]string{nil, {"--server-side", "--force-conflicts"}} {
		if got := diff(changed(), args...) + diff(changed(inV2...), args...); got != "" {
			t.Errorf("diff %v finds %s", args, got)
		}
		if got := diff(changed(upgrade...), args...); got != "- templateVersion: 1; + templateVersion: 2; " {
			t.Errorf("diff %v finds %s", args, got)
		}
	}

	s.kubectl(management, "apply", "--server-side", "-f", changed(inV2...))
	s.kubectl(management, "wait", "--for=condition=Ready", "-f", changed(inV2...))
	if got := gjson.Get(s.slipway("get", "cluster", "oslo-1", "-o", "json"), "[spec.template.version,status.release]").Raw; got != "[1,1]" {
		t.Errorf("to write it in v2 has changed the cluster: %s", got)
	}
	s.kubectl(management, "apply", "--server-side", "-f", changed(upgrade...))
	s.kubectl(management, "wait", "--for=condition=Ready", "-f", changed(upgrade...))
	s.expect(edge, "configmap shop", ".data.url", "https://shop.oslo.example.org")
	if table := strings.Join(strings.Fields(s.kubectl(management, "get", "edgeclusters", "-n", "fleet")), " "); !strings.Contains(table, "oslo-1 2 Synced Healthy True Synced") {
		t.Error(table)
	}
	s.kubectl(management, "delete", "-f", changed())
}

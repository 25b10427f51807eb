package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	"github.com/crossplane/function-sdk-go/request"
	"github.com/crossplane/function-sdk-go/response"

	"github.com/slipway-fleet/slipway/test/lab"
)

const platformAPIs = "../../examples/platform/fleet/templates/platform-apis/"

func (s site) operator(in *lab.ControlPlane, flags ...string) *lab.Process {
	s.Helper()
	operator, err := s.StartOperator(s.Context(), in, flags...)
	s.ok(err)
	s.expect(in, "lease/slipway-operator -n slipway-system", ".spec.leaseDurationSeconds", "15") // One that has been let go has 1.
	return operator
}

func (s site) read(file string) string {
	s.Helper()
	content, err := os.ReadFile(file)
	s.ok(err)
	return string(content)
}

// file writes one, and returns its path.
func (s site) file(name, content string) string {
	s.Helper()
	s.ok(os.WriteFile(filepath.Join(s.Dir, name), []byte(content), 0o600))
	return filepath.Join(s.Dir, name)
}

// refused runs a kubectl command that must fail for a reason.
func (s site) refused(plane *lab.ControlPlane, why string, args ...string) {
	s.Helper()
	if out, err := plane.Kubectl(s.Context(), args...).CombinedOutput(); err == nil || !strings.Contains(string(out), why) {
		s.Fatalf("kubectl %v must fail with %q:\n%s", args, why, out)
	}
}

// billOwner labels every resource with the XR's owner.
func billOwner(_ context.Context, in *fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) {
	out := response.To(in, time.Minute)
	xr, err := request.GetObservedCompositeResource(in)
	if err != nil {
		return nil, err
	}
	owner, _ := xr.Resource.GetString("spec.owner")
	resources, err := request.GetDesiredComposedResources(in)
	if err != nil {
		return nil, err
	}
	for _, r := range resources {
		r.Resource.SetLabels(map[string]string{"bill-to": owner})
	}
	response.ConditionTrue(out, "Billed", "OwnerKnown")
	return out, response.SetDesiredComposedResources(out, resources)
}

// The test plays the provider: the CRD of Bucket is a stand-in, and it writes the status.
func TestAPlatformAPIIsPublishedAndUsedWithKubectl(t *testing.T) {
	parallel(t, 2)
	s, plane := newSite(t), planes[2]
	address, err := lab.Function(billOwner).Serve(t.Context())
	s.ok(err)
	leader := s.operator(plane, "--function", "function-billing="+address)
	s.kubectl(plane, "create", "namespace", "billing")
	composition := s.file("composition.yaml", s.read(platformAPIs+"composition.yaml")+"    - {step: bill, functionRef: {name: function-billing}}\n")
	s.kubectl(plane, "apply", "-f", s.file("provider.yaml", lab.BucketCRD()), "-f", platformAPIs+"xrd.yaml", "-f", composition)
	s.kubectl(plane, "wait", "--for=condition=Established", "xrd/appbuckets.storage.example.org")

	const xr, good = "appbucket invoices -n billing", "../../examples/platform/requests/invoices.yaml"
	s.refused(plane, `Unsupported value: "forever"`, "apply", "-f", s.file("bad.yaml", strings.Replace(s.read(good), "history", "forever", 1)))
	s.refused(plane, `unknown field "spec.kep"`, "apply", "-f", s.file("bad.yaml", strings.Replace(s.read(good), "keep", "kep", 1)))
	s.kubectl(plane, "apply", "-f", good)
	s.expect(plane, xr, `.status.conditions[?(@.type=="Ready")].message`, "Unready resources: bucket")
	s.expect(plane, "buckets.s3.services.k8s.aws -n billing -l bill-to=billing", ".items[*].spec.versioning.status", "Enabled")
	s.expect(plane, "configmap invoices-bucket -n billing", ".data.PREFIXES", "issued,paid")

	bucket := strings.TrimSpace(s.kubectl(plane, "get", "buckets.s3.services.k8s.aws", "-n", "billing", "-o", "name"))
	s.kubectl(plane, "patch", bucket, "-n", "billing", "--subresource=status", "--type=merge",
		"-p", `{"status": {"ackResourceMetadata": {"arn": "arn:1"}, "conditions": [{"type": "ACK.ResourceSynced", "status": "True"}]}}`)
	s.kubectl(plane, "wait", "--for=condition=Ready", "--for=condition=Billed", "-f", good)
	s.expect(plane, xr, ".status.arn", "arn:1")
	if table := strings.Join(strings.Fields(s.kubectl(plane, "get", "appbuckets", "-n", "billing")), " "); !strings.Contains(table, "SYNCED READY COMPOSITION AGE invoices history True True appbucket-s3") {
		t.Error(table)
	}

	// Drift is repaired, also by a second operator once the first has gone.
	for _, drift := range []string{"Suspended", "Off"} {
		s.kubectl(plane, "patch", bucket, "-n", "billing", "--type=merge", "-p", `{"spec": {"versioning": {"status": "`+drift+`"}}}`)
		s.expect(plane, bucket+" -n billing", ".spec.versioning.status", "Enabled")
		if drift == "Suspended" {
			s.operator(plane, "--function", "function-billing="+address)
			leader.Stop()
		}
	}
	s.refused(plane, "still has XRs", "delete", "-f", platformAPIs+"xrd.yaml")
	s.kubectl(plane, "delete", "-f", good)
	s.expect(plane, "buckets.s3.services.k8s.aws -n billing", ".items[*].metadata.name", "")
}

func TestACompositionThatHarmsXRsStopsAtTheCanary(t *testing.T) {
	parallel(t, 0, 1)
	s, fleet := newSite(t), filepath.Join(t.TempDir(), "fleet")
	s.ok(os.CopyFS(fleet, os.DirFS("../../examples/platform/fleet")))
	s.edit(filepath.Join(fleet, "rollout.yaml"), ", soak: 10m", "")
	s.slipway("apply", "-f", fleet, "--yes")
	for i, name := range []string{"dev", "production"} {
		// The node runs no container, so the operator runs beside the cluster.
		s.kubectl(planes[i], "apply", "-f", s.file("provider.yaml", lab.BucketCRD()))
		s.agent(name, planes[i])
		s.operator(planes[i])
		s.expect(planes[i], "deployment slipway-operator -n slipway-operator", ".status.availableReplicas", strconv.Itoa(i+1))
	}
	s.slipway("wait", "cluster", "dev", "production", "--timeout", "2m")
	s.kubectl(planes[0], "apply", "-f", s.file("xr.yaml", "{apiVersion: storage.example.org/v1, kind: AppBucket, metadata: {name: a, namespace: default}, spec: {owner: team}}"))
	s.kubectl(planes[0], "wait", "--for=condition=Synced", "appbucket/a")

	template := filepath.Join(fleet, "templates/platform-apis")
	s.edit(filepath.Join(template, "template.yaml"), "version: 1", "version: 2")
	s.edit(filepath.Join(template, "composition.yaml"), "latest: Suspended", "newest: Suspended")
	for _, name := range []string{"dev", "production"} {
		s.edit(filepath.Join(fleet, "clusters", name+".yaml"), "version: 1", "version: 2")
	}
	if out := s.exits(1, "apply", "-f", fleet, "--yes", "--wait", "--timeout", "2m"); !strings.Contains(out, "this revision fails for XR default/a") {
		t.Error(out)
	}
	s.expect(planes[0], "buckets", ".items[*].spec.versioning.status", "Suspended")
	s.expect(planes[1], "composition appbucket-s3", ".metadata.generation", "1")
	s.kubectl(planes[0], "delete", "appbucket/a")
}

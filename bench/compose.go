package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
	"github.com/slipway-fleet/slipway/internal/render/engine"
	"github.com/slipway-fleet/slipway/test/lab"
)

const (
	platformAPIs = "examples/platform/fleet/templates/platform-apis/"
	composites   = 1000
)

func appBuckets(namespace string) string {
	var all strings.Builder
	for i := range composites {
		fmt.Fprintf(&all, "---\n{apiVersion: storage.example.org/v1, kind: AppBucket, metadata: {name: app-%d, namespace: %s}, spec: {owner: team-%d, keep: history, prefixes: [a, b]}}\n", i, namespace, i%20)
	}
	return all.String()
}

func (b *bench) compose(ctx context.Context) (err error) {
	if err := b.pipeline(ctx); err != nil {
		return err
	}
	r := &rig{Installation: lab.Installation{Program: b.program, Dir: b.dir}}
	if r.plane, err = lab.StartControlPlane(ctx, filepath.Join(b.dir, "compose.kubeconfig")); err != nil {
		return err
	}
	defer func() {
		r.Stop()
		err = errors.Join(err, r.plane.Stop())
	}()
	operator, err := r.servePlatformAPI(ctx)
	if err != nil {
		return err
	}
	var ours, kubectl []time.Duration
	for round := range rounds {
		plain, err1 := r.applyComposed(ctx, fmt.Sprint("kubectl-", round))
		took, err2 := r.reconcile(ctx, fmt.Sprint("operator-", round))
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		kubectl, ours = append(kubectl, plain), append(ours, took)
	}
	ratio := median(ours).Seconds() / median(kubectl).Seconds()
	b.note("1,000 XRs: from kubectl apply until all are synced", "%.1f s", median(ours).Seconds())
	b.note("kubectl apply --server-side of their 3,000 resources", "%.1f s", median(kubectl).Seconds())
	b.hold("longer than kubectl", "%.2f times", ratio, "at most 3", ratio <= 3)

	before, err1 := r.writesAfter(ctx, 5*time.Second)
	after, err2 := r.writesAfter(ctx, 75*time.Second) // Every XR is composed again in that time.
	peak, err3 := residentPeak(operator.Process.Pid)
	b.hold("writes at rest, with 3,000 XRs", "%.0f", after-before, "none", after == before)
	b.note("the operator's peak memory", "%.0f MiB", peak)
	return errors.Join(err1, err2, err3)
}

// pipeline runs the example's three steps in this process, on XRs whose resources exist.
func (b *bench) pipeline(ctx context.Context) error {
	text, err := os.ReadFile(platformAPIs + "composition.yaml")
	if err != nil {
		return err
	}
	composition, problems := engine.Objects("composition.yaml", text)
	if problems != nil {
		return problems
	}
	pipeline, problems := compose.Compile(composition[0], nil)
	if pipeline == nil {
		return problems
	}
	xrs, _ := engine.Objects("xrs.yaml", []byte(appBuckets("default")))
	subjects, _ := compose.Files{Composites: xrs}.Subjects(pipeline)
	const passes = 10
	var start time.Duration
	for pass := range passes + 1 {
		if pass == 1 {
			start = ownCPU()
		}
		for i := range subjects {
			out, err := pipeline.Run(ctx, subjects[i].Input)
			if err != nil {
				return err
			}
			subjects[i].Observed = out.Resources
		}
	}
	each := (ownCPU() - start) / passes / composites
	b.hold("CPU: a pipeline of three steps, in process", "%.2f ms", milliseconds(each), "under 1", each < time.Millisecond)
	return nil
}

func (r *rig) kubectl(ctx context.Context, input string, args ...string) error {
	cmd := r.plane.Kubectl(ctx, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), os.Stderr
	return cmd.Run()
}

func (r *rig) servePlatformAPI(ctx context.Context) (*lab.Process, error) {
	operator, err := r.StartOperator(ctx, r.plane)
	return operator, errors.Join(err,
		r.kubectl(ctx, "", "wait", "--for=create", "lease/slipway-operator", "-n", "slipway-system"),
		r.kubectl(ctx, lab.BucketCRD(), "apply", "-f", "-", "-f", platformAPIs+"xrd.yaml", "-f", platformAPIs+"composition.yaml"),
		r.kubectl(ctx, "", "wait", "--for=condition=Ready", "composition/appbucket-s3"))
}

// applyComposed applies what the XRs would be composed of, less the owners and labels, which the operator would look at.
func (r *rig) applyComposed(ctx context.Context, namespace string) (time.Duration, error) {
	cmd := r.Command(ctx, "compose", "-", platformAPIs+"composition.yaml")
	cmd.Stdin = strings.NewReader(appBuckets(namespace))
	printed, err := cmd.Output()
	documents, _ := engine.Objects("composed.yaml", printed)
	var manifests []byte
	for i, doc := range documents {
		content, _ := tree.Value(doc).(compose.Object)
		if o := (&unstructured.Unstructured{Object: content}); o.GetKind() != "AppBucket" {
			o.SetName(fmt.Sprint("object-", i))
			o.SetOwnerReferences(nil)
			o.SetLabels(nil)
			text, _ := o.MarshalJSON() // It was read from YAML.
			manifests = append(manifests, text...)
		}
	}
	if err := errors.Join(err, r.kubectl(ctx, "", "create", "namespace", namespace)); err != nil {
		return 0, err
	}
	start := time.Now()
	err = r.kubectl(ctx, string(manifests), "apply", "--server-side", "-f", "-")
	return time.Since(start), err
}

func (r *rig) reconcile(ctx context.Context, namespace string) (time.Duration, error) {
	cluster, err := dynamic.NewForConfig(r.plane.Config)
	if err := errors.Join(err, r.kubectl(ctx, "", "create", "namespace", namespace)); err != nil {
		return 0, err
	}
	xrs := cluster.Resource(schema.GroupVersionResource{Group: "storage.example.org", Version: "v1", Resource: "appbuckets"}).Namespace(namespace)
	changes, err := xrs.Watch(ctx, metav1.ListOptions{ResourceVersion: "0", TimeoutSeconds: new(int64(300))})
	if err != nil {
		return 0, err
	}
	defer changes.Stop()
	start, applied, synced := time.Now(), make(chan error, 1), map[string]bool{}
	go func() { applied <- r.kubectl(ctx, appBuckets(namespace), "apply", "--server-side", "-f", "-") }()
	for event := range changes.ResultChan() {
		if xr, ok := event.Object.(*unstructured.Unstructured); ok && compose.FindCondition(xr.Object, "Synced")["status"] == "True" {
			if synced[xr.GetName()] = true; len(synced) == composites {
				return time.Since(start), <-applied
			}
		}
	}
	return 0, fmt.Errorf("only %d XRs were synced", len(synced))
}

var writeCounter = regexp.MustCompile(`(?m)^apiserver_request_total\{.*resource="(\w+)".*verb="(?:APPLY|PATCH|POST|PUT|DELETE)".*\} (\S+)$`)

// writesAfter waits, and returns how many writes the API server has been asked for, but for those to leases.
func (r *rig) writesAfter(ctx context.Context, wait time.Duration) (writes float64, err error) {
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
	metrics, err := r.plane.Kubectl(ctx, "get", "--raw", "/metrics").Output()
	for _, match := range writeCounter.FindAllStringSubmatch(string(metrics), -1) {
		if count, _ := strconv.ParseFloat(match[2], 64); match[1] != "leases" {
			writes += count
		}
	}
	if writes == 0 {
		return 0, errors.Join(errors.New("the API server's metrics count no writes at all"), err)
	}
	return writes, nil
}

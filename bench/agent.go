package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	core "k8s.io/client-go/kubernetes/typed/core/v1"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/agent"
	"github.com/slipway-fleet/slipway/test/lab"
)

// objects is a template of 1,000 objects. Its one parameter changes one of them.
//
//go:embed workload/objects.yaml
var objects string

const rounds, samples, foreignObjects = 3, 21, 20_000

// rig is a real API server and a Slipway server. Each run gets a namespace and a Slipway cluster of one name.
type rig struct {
	lab.Installation
	plane  *lab.ControlPlane
	core   *core.CoreV1Client
	server *client.Client
}

// figures are those of one agent's life.
type figures struct {
	firstSync, release, drift, prune time.Duration
	peakMiB                          float64
}

func (b *bench) agent(ctx context.Context) (err error) {
	r := &rig{Installation: lab.Installation{Program: b.program, Dir: b.dir}}
	if r.plane, err = lab.StartControlPlane(ctx, filepath.Join(b.dir, "kubeconfig")); err != nil {
		return err
	}
	defer func() {
		r.Stop()
		err = errors.Join(err, r.plane.Stop())
	}()
	if err := r.connect(ctx); err != nil {
		return err
	}
	var ours, kubectl []time.Duration
	var alone figures
	for round := range rounds {
		took, err1 := r.kubectlApply(ctx, fmt.Sprint("kubectl-", round))
		run, err2 := r.runAgent(ctx, fmt.Sprint("agent-", round))
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		if kubectl, ours = append(kubectl, took), append(ours, run.firstSync); round == 0 {
			alone = run
		}
	}
	if err := r.crowd(ctx); err != nil {
		return err
	}
	crowded, err := r.runAgent(ctx, "crowded")
	if err != nil {
		return err
	}
	speedup := median(kubectl).Seconds() / median(ours).Seconds()
	b.note("first sync of 1,000 objects: the agent", "%.1f s", median(ours).Seconds())
	b.note("first sync of 1,000 objects: kubectl apply --server-side", "%.1f s", median(kubectl).Seconds())
	b.hold("faster than kubectl", "%.2f times", speedup, "more than 1", speedup > 1)
	b.holdAgent("", alone)
	b.holdAgent(", among 20,000 more", crowded)
	return nil
}

func (b *bench) holdAgent(where string, f figures) {
	b.hold("from slipway apply to applied"+where, "%.0f ms", milliseconds(f.release), "under 1000", f.release < time.Second)
	b.hold("from drift to repaired"+where, "%.0f ms", milliseconds(f.drift), "under 1000", f.drift < time.Second)
	b.note("from slipway apply to a ClusterRole pruned"+where, "%.0f ms", milliseconds(f.prune))
	b.hold("peak memory"+where, "%.0f MiB", f.peakMiB, "under 100", f.peakMiB < 100)
}

func (r *rig) connect(ctx context.Context) (err error) {
	if err := r.Start(ctx); err != nil {
		return err
	}
	r.plane.Config.QPS = -1
	if r.core, err = core.NewForConfig(r.plane.Config); err != nil {
		return err
	}
	r.server, err = client.New(client.Config{Server: r.URL, Token: func() (string, error) { return r.Token, nil }})
	return err
}

// write writes the fleet of one cluster, which may have groups of its own, and returns its file.
func (r *rig) write(name, stamp string, groups ...string) (string, error) {
	cluster := fmt.Sprintf(`---
{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: %s}, spec: {template: {name: objects, version: 1}, values: {stamp: %q}, groups: [%s]}}`,
		name, stamp, strings.Join(groups, ", "))
	return filepath.Join(r.Dir, "fleet.yaml"), writeFiles(r.Dir, map[string]string{"fleet.yaml": objects + cluster})
}

func (r *rig) apply(ctx context.Context, name, stamp string, groups ...string) error {
	file, err := r.write(name, stamp, groups...)
	if err == nil {
		_, err = r.Run(ctx, "apply", "-f", file, "--yes")
	}
	return err
}

func (r *rig) namespace(ctx context.Context, name string) error {
	_, err := r.core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	return err
}

func (r *rig) kubectlApply(ctx context.Context, name string) (time.Duration, error) {
	file, err1 := r.write(name, "first")
	manifests, err2 := r.Run(ctx, "render", "-f", file)
	if err := errors.Join(err1, err2, r.namespace(ctx, name)); err != nil {
		return 0, err
	}
	start := time.Now()
	err := r.kubectl(ctx, manifests, "apply", "--server-side", "-f", "-")
	return time.Since(start), err
}

func (r *rig) runAgent(ctx context.Context, name string) (f figures, err error) {
	forget := r.core.Secrets(agent.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	if err := errors.Join(forget, r.namespace(ctx, name), r.apply(ctx, name, "first")); err != nil {
		return f, err
	}
	start := time.Now()
	process, err := r.StartAgent(ctx, name, r.plane)
	if err != nil {
		return f, err
	}
	defer process.Stop()
	if err := r.awaitSynced(ctx, name); err != nil {
		return f, err
	}
	f.firstSync = time.Since(start)

	f.release, err = r.sample(ctx, name, func(i int) (string, string, error) {
		return "app-0", strconv.Itoa(i), r.apply(ctx, name, strconv.Itoa(i))
	})
	if err != nil {
		return f, err
	}
	f.drift, err = r.sample(ctx, name, func(i int) (object, stamp string, err error) {
		if object = fmt.Sprint("app-", i+1); i%2 == 0 {
			return object, "fixed", r.core.ConfigMaps(name).Delete(ctx, object, metav1.DeleteOptions{})
		}
		_, err = r.core.ConfigMaps(name).Patch(ctx, object, types.MergePatchType, []byte(`{"data": {"stamp": "drift"}}`), metav1.PatchOptions{})
		return object, "fixed", err
	})
	if err != nil {
		return f, err
	}
	if f.prune, err = r.prune(ctx, name); err != nil {
		return f, err
	}
	f.peakMiB, err = residentPeak(process.Process.Pid)
	return f, err
}

// prune returns how long it takes to prune an object that has no namespace. For that the agent reads the metadata of the whole cluster.
func (r *rig) prune(ctx context.Context, name string) (time.Duration, error) {
	role := fmt.Sprintf(`{name: role, body: "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s}}"}`, name)
	if err := r.apply(ctx, name, "last", role); err != nil {
		return 0, err
	}
	if err := r.awaitSynced(ctx, name); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := r.apply(ctx, name, "last"); err != nil {
		return 0, err
	}
	err := r.awaitSynced(ctx, name)
	return time.Since(start), err
}

func (r *rig) awaitSynced(ctx context.Context, name string) error {
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 5*time.Minute, true, func(ctx context.Context) (bool, error) {
		clusters, err := r.server.Clusters().List(ctx, "")
		return slices.ContainsFunc(clusters, func(c v1.Cluster) bool { return c.Metadata.Name == name && c.Status.Sync == v1.SyncSynced }), err
	})
}

// sample returns the median time from the start of an act until the ConfigMap that it names has the stamp that it names.
func (r *rig) sample(ctx context.Context, name string, act func(i int) (object, stamp string, err error)) (time.Duration, error) {
	var took []time.Duration
	for i := range samples {
		start := time.Now()
		object, stamp, err := act(i)
		if err != nil {
			return 0, err
		}
		err = wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			live, err := r.core.ConfigMaps(name).Get(ctx, object, metav1.GetOptions{})
			return err == nil && live.Data["stamp"] == stamp, nil
		})
		took = append(took, time.Since(start))
		if err := errors.Join(err, r.awaitSynced(ctx, name)); err != nil {
			return 0, err
		}
	}
	return median(took), nil
}

// crowd fills the cluster with objects of the kinds that the agent watches.
func (r *rig) crowd(ctx context.Context) error {
	if err := r.namespace(ctx, "foreign"); err != nil {
		return err
	}
	creates, ctx := errgroup.WithContext(ctx)
	creates.SetLimit(16)
	data := map[string]string{"settings": strings.Repeat("x", 800)}
	for i := 0; i < foreignObjects && ctx.Err() == nil; i++ {
		creates.Go(func() (err error) {
			if meta := (metav1.ObjectMeta{Name: fmt.Sprint("foreign-", i)}); i%2 == 0 {
				_, err = r.core.ConfigMaps("foreign").Create(ctx, &corev1.ConfigMap{ObjectMeta: meta, Data: data}, metav1.CreateOptions{})
			} else {
				_, err = r.core.Secrets("foreign").Create(ctx, &corev1.Secret{ObjectMeta: meta, StringData: data}, metav1.CreateOptions{})
			}
			return err
		})
	}
	return creates.Wait()
}

// residentPeak returns the most memory, in MiB, that a running process has had resident. It needs Linux.
func residentPeak(pid int) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0, errors.Join(errors.New("read a process's peak memory"), err)
	}
	kibibytes, err := strconv.ParseFloat(string(match[1]), 64)
	return kibibytes / 1024, err
}

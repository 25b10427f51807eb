package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/health"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// testPollInterval is how often a test that is running is read.
const testPollInterval = 500 * time.Millisecond

// runChartTests runs the tests of some charts as helm test does, and returns an outcome for each hook. A failure skips
// the rest of its chart. It shares no state with the reconciler, saves none, and knows nothing of who has asked.
//
// It calls progress before it starts a hook, and whenever it has waited for one. If the context ends, it starts no more.
func runChartTests(ctx context.Context, config Config, tests *v1.ChartTests, progress func([]v1.TestOutcome)) []v1.TestOutcome {
	var all []v1.TestOutcome
	for _, chart := range tests.Charts {
		all = append(all, slices.Repeat([]v1.TestOutcome{{State: v1.TestPending}}, len(chart.Hooks))...)
	}
	config.Cluster.MarkKindsStale()
	rest := all
	for _, chart := range tests.Charts {
		t := newChartTester(config, chart, time.Duration(tests.Timeout)*time.Second)
		t.progress = func() { progress(all) }
		t.run(ctx, rest[:len(chart.Hooks)])
		t.hooks.watcher.Close()
		rest = rest[len(chart.Hooks):]
	}
	return all
}

// chartTester runs the tests of one chart.
type chartTester struct {
	// hooks has a reconciler of its own with no objects. It lends the rules for deleting a hook, and the check for a pause.
	hooks    *hookRunner
	chart    v1.TestedChart
	timeout  time.Duration
	progress func()
	// created holds the hooks that this run has made.
	created []createdTest
}

type createdTest struct {
	*item
	outcome *v1.TestOutcome
}

func newChartTester(config Config, chart v1.TestedChart, timeout time.Duration) *chartTester {
	r := newReconciler(config)
	r.template.release.DataKinds = chart.DataKinds
	tests := &hookSection{section: &section{unit: r.template}, fixedEvent: revision.Test}
	return &chartTester{hooks: &hookRunner{pass: &pass{reconciler: r}, section: tests}, chart: chart, timeout: timeout}
}

func (t *chartTester) run(ctx context.Context, outcomes []v1.TestOutcome) {
	failed := false
	for i, hook := range t.chart.Hooks {
		if failed {
			outcomes[i] = v1.TestOutcome{State: v1.TestSkipped, Message: "a test before it has failed"}
			continue
		}
		outcomes[i].State = v1.TestRunning
		t.progress()
		t.runOne(ctx, hook, &outcomes[i])
		failed = outcomes[i].State == v1.TestFailed
	}
	for _, test := range slices.Backward(t.created) {
		if err := t.cleanUp(ctx, test); err != nil && ctx.Err() == nil {
			t.hooks.Log.Warn("cannot clean up a test", "object", t.redact(test.ObjectID.String()), "error", t.redact(test.explain(err)))
		}
		t.progress()
	}
}

func (t *chartTester) runOne(ctx context.Context, hook v1.Object, outcome *v1.TestOutcome) {
	it := newItem(hook, t.hooks.section.section, 0)
	it.Name = gjson.GetBytes(hook.JSON, "metadata.name").Str // The ID has a stand-in for a name that is hidden.
	limited, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	live, err := t.start(limited, it)
	if err == nil {
		t.hooks.Log.Info("test started", "object", hook.ObjectID.String())
		t.created = append(t.created, createdTest{it, outcome})
		err = t.await(limited, it, live)
	}

	*outcome = v1.TestOutcome{State: v1.TestSucceeded}
	if err != nil {
		*outcome = v1.TestOutcome{State: v1.TestFailed, Message: it.explain(err)}
	}
	if err != nil && limited.Err() != nil {
		outcome.Message = fmt.Sprintf("it has not ended within %s", t.timeout)
	}
	if live != nil && it.runsToEnd() {
		outcome.Log, err = t.hooks.Cluster.LogTail(ctx, live, t.chart.Secrets)
		if err != nil {
			outcome.Log = t.redact("(its log cannot be read: " + err.Error() + ")")
		}
	}
	outcome.Message = t.redact(outcome.Message)
}

func (t *chartTester) redact(text string) string { return kube.RedactAll(t.chart.Secrets, text) }

// start makes a hook's object, in place of that of an earlier run.
func (t *chartTester) start(ctx context.Context, it *item) (live *unstructured.Unstructured, err error) {
	if err := t.hooks.readPausedAnnotation(ctx); err != nil {
		return nil, err
	}
	if t.hooks.paused() {
		return nil, errors.New("the agent is paused")
	}
	if it.target, err = t.hooks.Cluster.Locate(it.ObjectID, it.apiVersion); err != nil {
		return nil, err
	}
	if err := checkScope(it.ObjectID, it.target, t.chart.Namespaces); err != nil {
		return nil, err
	}
	if err := t.clear(ctx, it); err != nil {
		return nil, err
	}
	desired, err := kube.Decode(it.Object, it.target)
	if err != nil {
		return nil, err
	}
	live, _, err = t.hooks.Cluster.Apply(ctx, it.target, withoutTTL(desired))
	if err != nil {
		return nil, err
	}
	it.UID = live.GetUID()
	return live, nil
}

// clear deletes what an earlier run has left under a hook's name, unless that can be updated and is to be.
func (t *chartTester) clear(ctx context.Context, it *item) error {
	live, err := t.hooks.Cluster.Get(ctx, it.target)
	if live == nil {
		return err
	}
	events := revision.HookWords(live.GetAnnotations()[revision.HookEvents])
	ended, _ := health.Ended(live)
	switch {
	case !slices.Contains(events, revision.Test) && !slices.Contains(events, revision.LegacyTest):
		return errors.New("an object that is not a test has this test's name; rename or delete one of them")
	case it.runsToEnd() && !ended && len(events) > 1: // It may be running for an upgrade.
		return errEarlierRun
	case it.runsToEnd() && !t.hooks.mayDelete(it, live):
		return errors.New("that of an earlier run is annotated to be kept; delete it first")
	case !it.runsToEnd() && (!revision.HasPolicy(it.Object, revision.BeforeCreation) || !t.hooks.mayDelete(it, live)):
		return nil
	}
	if err := t.delete(ctx, it, live); err != nil {
		return err
	}
	return t.poll(ctx, it, func(remaining *unstructured.Unstructured) (bool, error) { return remaining == nil, nil })
}

func (t *chartTester) delete(ctx context.Context, it *item, live *unstructured.Unstructured) error {
	t.hooks.owners = kube.NewOwnerGraph(t.hooks.Cluster)
	_, err := t.hooks.delete(ctx, it, live)
	return err
}

// await returns nil once a hook has succeeded.
func (t *chartTester) await(ctx context.Context, it *item, created *unstructured.Unstructured) error {
	if it.IsCRD() {
		return t.hooks.Cluster.AwaitServed(ctx, created)
	}
	return t.poll(ctx, it, func(live *unstructured.Unstructured) (bool, error) {
		err := hookOutcome(it, live)
		if errors.Is(err, errHookRunning) {
			return false, nil
		}
		return true, err
	})
}

// poll reads a hook's object, which may be gone, until a condition holds. A read that fails is tried again.
func (t *chartTester) poll(ctx context.Context, it *item, holds func(*unstructured.Unstructured) (bool, error)) error {
	return wait.PollUntilContextCancel(ctx, testPollInterval, true, func(ctx context.Context) (bool, error) {
		t.progress()
		live, err := t.hooks.Cluster.Get(ctx, it.target)
		if err == nil {
			return holds(live)
		}
		return false, nil
	})
}

// cleanUp deletes a hook if its policy says so, and otherwise gives a Job its TTL.
func (t *chartTester) cleanUp(ctx context.Context, test createdTest) error {
	live, err := t.hooks.Cluster.Get(ctx, test.target)
	if live == nil || live.GetUID() != test.UID || t.hooks.paused() {
		return err
	}
	policy := revision.OnSuccess
	if test.outcome.State == v1.TestFailed {
		policy = revision.OnFailure
	}
	if revision.HasPolicy(test.Object, policy) && t.hooks.mayDelete(test.item, live) {
		return t.delete(ctx, test.item, live)
	}
	desired, err := kube.Decode(test.Object, test.target)
	if err != nil {
		return err
	}
	if ttl, expires := ttlOf(desired); expires {
		return t.hooks.Cluster.SetTTL(ctx, test.target, test.UID, ttl)
	}
	return nil
}

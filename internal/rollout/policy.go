// Package rollout decides which clusters take a change next. It is handed all
// that is known and the time, so the same state always gives the same step.
package rollout

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// DefaultName is the policy that applies unless another is named.
const DefaultName = "default"

const defaultTimeout, defaultGrace = 10 * time.Minute, 10 * time.Second

// Policy is a checked RolloutPolicy.
type Policy struct {
	// Waves ends with one that selects every cluster.
	Waves []Wave
	// Rollback tells to undo a rollout that halts on failures.
	Rollback bool
	// Nothing is released before FrozenUntil, for the FreezeReason.
	FrozenUntil  time.Time
	FreezeReason string

	maxFailed      amount
	timeout, grace time.Duration
	skip           bool
	// direct releases to clusters that are away too.
	direct  bool
	builtIn bool
	// atOnce lets no failure stop a batch that is being released.
	atOnce bool
}

// Wave is one of a policy's waves.
type Wave struct {
	Name string
	Soak time.Duration
	// Gate tells that the wave waits for approval.
	Gate bool

	selector labels.Selector
	batch    amount
	windows  windows
}

// Direct is the policy of an emergency, an undo and a change to one cluster:
// every cluster is released at once, online or not.
func Direct() *Policy {
	p, _ := Compile(v1.PolicySpec{Offline: "release"})
	p.atOnce = true
	return p
}

// Compile reads a policy. One with errors must not be used.
func Compile(spec v1.PolicySpec) (*Policy, v1.Problems) {
	var r reader
	p := &Policy{
		Rollback: spec.OnFailure == "rollback", skip: spec.Offline == "skip", direct: spec.Offline == "release",
		maxFailed: r.amount(spec.MaxFailed, "maxFailed", 0),
		timeout:   cmp.Or(r.duration(spec.Source, "timeout", spec.Timeout, time.Second), defaultTimeout),
		grace:     defaultGrace,
	}
	if spec.Grace != "" {
		p.grace = r.duration(spec.Source, "grace", spec.Grace, 0)
	}
	windows := r.windows(spec.Windows)
	for _, written := range spec.Waves {
		if p.named(written.Name) {
			r.Add(written.At("name"), "name", "there is another wave named %q; rename one", written.Name)
		}
		if n := len(p.Waves); n > 0 && p.Waves[n-1].selector.Empty() {
			r.Add(written.At(), "waves", "wave %s would stay empty, because wave %s before it selects every cluster", written.Name, p.Waves[n-1].Name)
		}
		wave := r.wave(written)
		if written.Windows == nil {
			wave.windows = windows
		}
		p.Waves = append(p.Waves, wave)
	}
	last := "all"
	if len(p.Waves) > 0 {
		last = "rest"
	}
	for p.named(last) {
		last += "+"
	}
	p.Waves = append(p.Waves, Wave{Name: last, selector: labels.Everything(), windows: windows})
	return p, r.Problems
}

// Check returns the mistakes in the policies among some documents.
func Check(policies []*v1.PolicyDocument) (problems v1.Problems) {
	for _, doc := range policies {
		_, mistakes := Compile(doc.Spec)
		problems = slices.Concat(problems, doc.Problems, mistakes.In("rollout policy "+doc.Metadata.Name))
	}
	return problems
}

func (p *Policy) named(name string) bool {
	return slices.ContainsFunc(p.Waves, func(w Wave) bool { return w.Name == name })
}

// WaveOf returns the index of the first wave that selects some labels.
func (p *Policy) WaveOf(set map[string]string) int {
	return slices.IndexFunc(p.Waves, func(w Wave) bool { return w.selector.Matches(labels.Set(set)) })
}

// Batch returns how many of the wave's clusters are released at a time. A share is rounded up.
func (w Wave) Batch(clusters int) int {
	if w.batch.percent {
		return (clusters*w.batch.n + 99) / 100
	}
	return min(cmp.Or(w.batch.n, clusters), clusters)
}

// budget returns how many of some clusters may fail. A share is rounded down.
func (p *Policy) budget(clusters int) int {
	if p.maxFailed.percent {
		return clusters * p.maxFailed.n / 100
	}
	return p.maxFailed.n
}

// amount is a number of clusters, or a share of them.
type amount struct {
	n       int
	percent bool
}

type reader struct{ v1.Problems }

func (r *reader) amount(written *v1.Node, field string, least int64) amount {
	if written.Absent() {
		return amount{}
	}
	digits, percent := strings.CutSuffix(written.Text, "%")
	number, _ := tree.ParseNumber(strings.TrimSpace(digits))
	n, whole := number.(int64)
	if !whole || n < least || percent && n > 100 {
		r.Add(written.At, field, "%s must be a whole number from %d, or a share from %[2]d%% to 100%%", field, least)
	}
	return amount{int(n), percent}
}

func (r *reader) duration(owner v1.Source, field, text string, least time.Duration) time.Duration {
	d, err := time.ParseDuration(text)
	switch {
	case text == "":
	case err != nil:
		r.Add(owner.At(field), field, "%s: %s is not a duration; write it as 30s, 10m or 1h30m", field, problem.Quote(text))
	case d < least:
		r.Add(owner.At(field), field, "%s must be at least %s", field, least)
	}
	return d
}

func (r *reader) wave(written v1.WaveSpec) Wave {
	compiled, err := document.CompileSelector(&written.Selector)
	if err != nil {
		r.Add(written.At("selector"), "selector", "wave %s: selector: %v", written.Name, err)
	}
	return Wave{
		Name: written.Name, Soak: r.duration(written.Source, "soak", written.Soak, 0), Gate: written.Approval == "manual",
		selector: compiled, batch: r.amount(written.Batch, "batch", 1), windows: r.windows(written.Windows),
	}
}

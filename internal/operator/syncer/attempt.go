package syncer

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
)

// attempt is what came of the last time that a resource was sent. Its status keeps that over a restart.
type attempt struct {
	contentHash, plan, refusal string
	// stop tells why it is not sent again, and outlasts the server's history. ended tells that its plan needs no more looking at.
	stop  verdict
	ended bool
	// missed tells that some plan has gone ahead without it since, and so may have halted for it.
	missed bool
	// cleared tells that the server would now take what it has refused.
	cleared bool
	// backoff spaces out the sends of one content hash, and again is the soonest time for the next.
	backoff wait.Backoff
	again   time.Time
}

// clearRefusal makes a resource that was refused count as edited.
func (a *attempt) clearRefusal() {
	a.contentHash, a.refusal = "", ""
	a.missed, a.cleared = true, true
}

// incomplete reports whether the server has refused some of a resource's content, which has not been sent again since.
func (a *attempt) incomplete(r *resource) bool {
	return a.cleared || a.contentHash == r.contentHash && a.refusal != ""
}

// loadAttempts gives each resource its last attempt: from memory, or after a restart from its status.
func (p *pass) loadAttempts(resources []*resource, complete bool) {
	known := p.attempts
	if complete || known == nil {
		p.attempts = make(map[types.UID]*attempt, len(resources))
	}
	for _, r := range resources {
		a := known[r.GetUID()]
		if a == nil {
			a = &attempt{contentHash: control.StringField(r.object, "status", "edition"), plan: control.StringField(r.object, "status", "plan")}
			c := &object{Object: compose.FindCondition(r.Object, "Stalled")}
			reason := control.StringField(c, "reason")
			message := control.StringField(c, "message")
			if reason == reasonRefused {
				a.refusal = message
			} else if slices.Contains(stopReasons(), reason) {
				a.stop = stalled(reason, "%s", message)
			}
		}
		p.attempts[r.GetUID()] = a
	}
}

// accept records the plans that have come of a batch.
func (p sender) accept(batch []*resource, result *v1.Plan) {
	started := newOutcome(batch, result)
	for _, plan := range started.plans {
		if plan.ID != "" {
			p.log.Info("started a plan", "workspace", p.workspace.name, "plan", plan.ID, "resources", len(batch))
		}
	}
	for _, r := range batch {
		p.attempts[r.GetUID()].missed = false
		p.record(r, started.planOf(r), r.describeProblems(started.problemsOf(r)))
		warnings := slices.DeleteFunc(slices.Clone(result.Warnings), func(p v1.Problem) bool { return !r.isSubjectOf(p) })
		if len(warnings) > 0 {
			p.warn(r, "Warning", r.describeProblems(warnings))
		}
	}
}

// record notes that a resource was sent, with its plan or why it was refused, and when it may be sent again.
func (p *pass) record(r *resource, id, refusal string) {
	a := p.attempts[r.GetUID()]
	if refusal != "" && refusal != a.refusal {
		p.warn(r, reasonRefused, refusal)
	}
	if a.contentHash != r.contentHash && a.contentHash != "" {
		a.backoff, a.plan = wait.Backoff{}, ""
	}
	if a.backoff.Duration == 0 {
		a.backoff = wait.Backoff{Duration: time.Second, Factor: 2, Steps: 6}
	}
	if id != "" || refusal == "" {
		a.plan = id
	}
	a.contentHash, a.refusal, a.stop, a.ended = r.contentHash, refusal, verdict{}, false
	a.cleared = false
	a.again = time.Now().Add(a.backoff.Step())
	p.requeueWithin(0)
}

func (p *pass) warn(r *resource, reason, message string) {
	p.events.Eventf(r.DeepCopy(), nil, corev1.EventTypeWarning, reason, "Send-"+digest(message), "%s", control.ShortMessage(message))
}

func (r *resource) isSubjectOf(p v1.Problem) bool {
	if p.Cluster != "" {
		return r.ref == v1.DocumentRef{Kind: v1.KindCluster, Name: p.Cluster}
	}
	file, _, _ := strings.Cut(p.File, "#")
	return file == r.name
}

// describeProblems returns problems as a resource's own status gives them.
func (r *resource) describeProblems(problems v1.Problems) string {
	lines := make([]string, len(problems))
	for i, p := range problems {
		if r.isSubjectOf(p) {
			p.Cluster, p.Warning = "", false
		}
		if p.File == r.name {
			p.File = ""
		}
		lines[i] = p.Error()
	}
	return strings.Join(lines, "; ")
}

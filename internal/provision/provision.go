// Package provision is the boundary between the fleet and the drivers that work on machines.
package provision

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// Driver runs tasks. Run must be idempotent: it may be interrupted anywhere, and is then called with the same task
// again.
type Driver interface {
	Run(ctx context.Context, task *Task) error
}

// Forecaster is a driver that must be asked for its steps, because they do not follow from the revisions alone.
type Forecaster interface {
	// Forecast changes nothing. Its task is not a stored one, so it must not call Save.
	Forecast(ctx context.Context, task *Task) (plan.Forecast, error)
}

// StateKeeper is a driver whose state a user can replace.
type StateKeeper interface {
	// PushState replaces the state in machines with a newer one, or returns why that is refused.
	PushState(machines *Machines, state string) (*v1.PushedState, error)
}

// RenewWithin is how long before their expiry certificates are renewed. Short-lived ones are renewed later.
const RenewWithin = 30 * 24 * time.Hour

// Machines is the stored state of a cluster's machines.
type Machines struct {
	// Built is the blueprint that plans compare with. It is nil until a control plane runs, and once hosts are being
	// reset.
	Built              *blueprint.Blueprint `json:"built,omitempty"`
	Kubeconfig         string               `json:"kubeconfig,omitempty"`
	CertificatesExpire time.Time            `json:"certificatesExpire,omitzero"`
	// RenewAt is when the first certificate is due for renewal.
	RenewAt time.Time `json:"renewAt,omitzero"`
	// Made is true from when a driver starts to create infrastructure until it starts to destroy it.
	Made bool `json:"made,omitempty"`
	// State is the OpenTofu state.
	State string `json:"state,omitempty"`
	// Restored identifies the restore that took State from a backup, if there was no newer database to show whether
	// State is stale.
	Restored string `json:"restored,omitempty"`
	// CreationBlocked is true if a destroy may have left the cluster refusing new load balancers and volumes.
	CreationBlocked bool `json:"creationBlocked,omitempty"`
	// Engine belongs to the driver that creates machines, and Private to the one that installs Kubernetes or the agent.
	Engine  json.RawMessage `json:"engine,omitempty"`
	Private json.RawMessage `json:"private,omitempty"`
}

// Standing reports whether any infrastructure exists that a destroy would remove.
func (m Machines) Standing() bool { return m.Built != nil || m.Made }

// Outcome describes the problems that a driver found and did not fix.
type Outcome struct {
	// Findings are the steps that would fix them.
	Findings []string
	// Changes and Saved are as in a plan.Forecast. They are set if the driver has planned those steps.
	Changes []v1.ObjectChange
	Saved   []byte
}

// Task is one run of one task. Its methods are safe for concurrent use.
type Task struct {
	Kind v1.TaskKind
	v1.TaskOptions
	Workspace, Cluster, UUID string
	Revision                 *revision.Revision
	// Machines is what was last saved.
	Machines Machines
	// Approved is what the driver saved with the forecast of the released plan.
	Approved []byte
	// Manual is true if every change needs approval.
	Manual bool
	// Save stores the machines. It fails if this server has lost the task's lease.
	Save func(context.Context, Machines) error
	// AgentToken returns current if that is still valid, and otherwise a new token. A driver that knows the UID of
	// kube-system passes it, so that the token of a replaced cluster is bound to the new one.
	AgentToken func(ctx context.Context, current, clusterUID string) (*v1.AgentToken, error)
	// Overtaken reports whether a newer release is waiting for this task to end.
	Overtaken func(context.Context) bool
	// Outcome is set by the driver.
	Outcome

	mutex   sync.Mutex
	steps   []v1.TaskStep
	lines   []v1.LogLine
	logged  int
	secrets []string
}

// Limits on one run's log.
const (
	maxLogLines   = 20_000
	maxLineLength = 2000
)

// Hide registers secrets that are to be masked in the log and in errors.
func (t *Task) Hide(secrets ...string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.secrets = append(t.secrets, secrets...)
}

// Clean masks the registered secrets in text, and makes it valid UTF-8.
func (t *Task) Clean(text string) string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return strings.ToValidUTF8(blueprint.Hide(text, t.secrets), "?")
}

// Log adds a line to the task's log. The host is empty for a line about the whole cluster.
func (t *Task) Log(host, format string, args ...any) {
	text := t.Clean(fmt.Sprintf(format, args...))
	text = strings.ToValidUTF8(text[:min(len(text), maxLineLength)], "")
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.logged++
	if t.logged == maxLogLines {
		host = ""
		text = fmt.Sprintf("the log has reached its limit of %d lines", maxLogLines)
	}
	if t.logged <= maxLogLines {
		t.lines = append(t.lines, v1.LogLine{At: time.Now().UTC(), Host: host, Text: text})
	}
}

// Step calls run and records it as a step. The name is a verb with its object, and is prefixed to the error.
func (t *Task) Step(name string, run func() error) error {
	t.Log("", "==> %s", name)
	t.mutex.Lock()
	i := len(t.steps)
	t.steps = append(t.steps, v1.TaskStep{Name: name, State: v1.TaskRunning, StartedAt: time.Now().UTC()})
	t.mutex.Unlock()

	err := run()
	state := v1.TaskSucceeded
	if errors.Is(err, context.Canceled) {
		state = v1.TaskCancelled
	} else if err != nil {
		state = v1.TaskFailed
		err = fmt.Errorf("%s: %w", name, err)
	}

	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.steps[i].State = state
	t.steps[i].EndedAt = time.Now().UTC()
	return err
}

// Recall decodes JSON that a driver has stored. It leaves into unchanged if nothing is stored yet.
func Recall(stored json.RawMessage, into any) error {
	if stored == nil {
		return nil
	}
	if err := json.Unmarshal(stored, into); err != nil {
		return fmt.Errorf("read what is stored of the machines: %w", err)
	}
	return nil
}

// Progress returns the steps so far, and the lines that it has not returned before.
func (t *Task) Progress() (steps []v1.TaskStep, lines []v1.LogLine) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	lines = t.lines
	t.lines = nil
	return slices.Clone(t.steps), lines
}

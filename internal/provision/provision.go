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

// Driver carries out tasks. It may be stopped anywhere, and is then given the task again: so it works from what it finds.
type Driver interface {
	Run(ctx context.Context, task *Task) error
}

// Forecaster is a driver whose steps do not follow from revisions alone. The task that it is given is none yet: it cannot be saved.
type Forecaster interface {
	Forecast(ctx context.Context, task *Task) (plan.Forecast, error)
}

// StateKeeper is a driver whose state a person can replace.
type StateKeeper interface {
	// PushState gives the machines a newer state, or says what is wrong with it.
	PushState(machines *Machines, state string) (*v1.PushedState, error)
}

// RenewWithin is how long before they expire certificates are renewed, unless their life is short.
const RenewWithin = 30 * 24 * time.Hour

// Machines is what is stored of a cluster's machines.
type Machines struct {
	// Built is the blueprint that plans compare with. It is nil until a control plane runs, and once hosts are being reset.
	Built              *blueprint.Blueprint `json:"built,omitempty"`
	Kubeconfig         string               `json:"kubeconfig,omitempty"`
	CertificatesExpire time.Time            `json:"certificatesExpire,omitzero"`
	// RenewAt is when the first certificate is due for renewal.
	RenewAt time.Time `json:"renewAt,omitzero"`
	// Made tells that an engine has begun to make things, and not yet to destroy them. State is OpenTofu's.
	Made  bool   `json:"made,omitempty"`
	State string `json:"state,omitempty"`
	// Restored names a restore that has taken State from a backup, with no newer database to tell whether it has moved on since.
	Restored string `json:"restored,omitempty"`
	// CreationBlocked tells that a destroy may have left the cluster refusing new load balancers and volumes.
	CreationBlocked bool `json:"creationBlocked,omitempty"`
	// Engine is the own of the driver that makes machines, and Private of the one that installs Kubernetes or the agent.
	Engine  json.RawMessage `json:"engine,omitempty"`
	Private json.RawMessage `json:"private,omitempty"`
}

// Standing reports whether there is something to lose.
func (m Machines) Standing() bool { return m.Built != nil || m.Made }

// Outcome is what a driver has found wrong, and left so.
type Outcome struct {
	// Findings are the steps that would mend it.
	Findings []string
	// Changes and Saved are as in a forecast, if the driver has made one of those steps.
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
	// Approved is what the driver has saved of the forecast that was released. Manual tells that all changes need approval.
	Approved []byte
	Manual   bool
	// Save stores the machines, and fails if the task is no longer this server's.
	Save func(context.Context, Machines) error
	// AgentToken returns the given token while that is good, and otherwise a new one. A driver that knows the
	// UID of kube-system tells it, so that a cluster which it has replaced is bound anew.
	AgentToken func(ctx context.Context, current, site string) (*v1.AgentToken, error)
	// Overtaken reports whether a newer release waits for this task to end.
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
const mostLines, longestLine = 20_000, 2000

// Hide keeps some texts out of the log and of errors.
func (t *Task) Hide(secrets ...string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.secrets = append(t.secrets, secrets...)
}

// Clean returns text that may be shown.
func (t *Task) Clean(text string) string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return strings.ToValidUTF8(blueprint.Hide(text, t.secrets), "?")
}

// Log adds a line about a host, which may be empty.
func (t *Task) Log(host, format string, args ...any) {
	text := t.Clean(fmt.Sprintf(format, args...))
	text = strings.ToValidUTF8(text[:min(len(text), longestLine)], "")
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.logged++; t.logged == mostLines {
		host, text = "", fmt.Sprintf("the log has reached its limit of %d lines", mostLines)
	}
	if t.logged <= mostLines {
		t.lines = append(t.lines, v1.LogLine{At: time.Now().UTC(), Host: host, Text: text})
	}
}

// Step runs a function as a step. Its name is the action with its subject, and starts any error.
func (t *Task) Step(name string, run func() error) error {
	t.Log("", "==> %s", name)
	t.mutex.Lock()
	i := len(t.steps)
	t.steps = append(t.steps, v1.TaskStep{Name: name, State: v1.TaskRunning, StartedAt: time.Now().UTC()})
	t.mutex.Unlock()
	err, state := run(), v1.TaskSucceeded
	if errors.Is(err, context.Canceled) {
		state = v1.TaskCancelled
	} else if err != nil {
		state, err = v1.TaskFailed, fmt.Errorf("%s: %w", name, err)
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.steps[i].State, t.steps[i].EndedAt = state, time.Now().UTC()
	return err
}

// Recall reads what a driver has stored as its own, which may be nothing yet.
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
	lines, t.lines = t.lines, nil
	return slices.Clone(t.steps), lines
}

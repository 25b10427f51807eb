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

	"github.com/slipway-fleet/slipway/internal/blueprint"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// Driver carries out tasks. It may be stopped anywhere, and is then given the task again: so it works from what it finds.
type Driver interface {
	Run(ctx context.Context, task *Task) error
}

// RenewWithin is how long before they expire certificates are warned of, and renewed by any change.
const RenewWithin = 30 * 24 * time.Hour

// Machines is what is stored of a cluster's machines.
type Machines struct {
	// Built is the blueprint that plans compare with. It is nil until a control plane runs, and once hosts are being reset.
	Built              *blueprint.Blueprint `json:"built,omitempty"`
	Kubeconfig         string               `json:"kubeconfig,omitempty"`
	CertificatesExpire time.Time            `json:"certificatesExpire,omitzero"`
	// Private is the driver's own.
	Private json.RawMessage `json:"private,omitempty"`
}

// Task is one run of one task. Its methods are safe for concurrent use.
type Task struct {
	Kind wire.TaskKind
	wire.TaskOptions
	Workspace, Cluster, UUID string
	Revision                 *revision.Revision
	// Machines is what was last saved.
	Machines Machines
	// Save stores the machines, and fails if the task is no longer this server's.
	Save func(context.Context, Machines) error
	// AgentToken returns the given token while that is good, and otherwise a new one.
	AgentToken func(ctx context.Context, current string) (*wire.Token, error)
	// Findings are set by the driver: the steps that would mend what it has found wrong, and left so.
	Findings []string

	mutex   sync.Mutex
	steps   []wire.TaskStep
	lines   []wire.LogLine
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
		t.lines = append(t.lines, wire.LogLine{At: time.Now().UTC(), Host: host, Text: text})
	}
}

// Step runs a function as a step. Its name is the action with its subject, and starts any error.
func (t *Task) Step(name string, run func() error) error {
	t.Log("", "==> %s", name)
	t.mutex.Lock()
	i := len(t.steps)
	t.steps = append(t.steps, wire.TaskStep{Name: name, State: wire.TaskRunning, StartedAt: time.Now().UTC()})
	t.mutex.Unlock()
	err, state := run(), wire.TaskSucceeded
	if errors.Is(err, context.Canceled) {
		state = wire.TaskCancelled
	} else if err != nil {
		state, err = wire.TaskFailed, fmt.Errorf("%s: %w", name, err)
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.steps[i].State, t.steps[i].EndedAt = state, time.Now().UTC()
	return err
}

// Progress returns the steps so far, and the lines that it has not returned before.
func (t *Task) Progress() (steps []wire.TaskStep, lines []wire.LogLine) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	lines, t.lines = t.lines, nil
	return slices.Clone(t.steps), lines
}

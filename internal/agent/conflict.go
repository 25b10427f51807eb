package agent

import (
	"fmt"
	"math"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-fleet/slipway/internal/kube"
)

const (
	// An object is contested once it has needed maxRepairs repairs, each within repairWindow of the last.
	maxRepairs   = 8
	repairWindow = 2 * time.Minute
	// The agent then leaves it alone for a time that doubles with each further repair.
	minConflictDelay = time.Minute
	maxConflictDelay = 30 * time.Minute
)

// conflictBackoff keeps the agent from undoing another controller's changes without end.
type conflictBackoff struct {
	repairs    int
	lastRepair time.Time
	conflict   kube.Conflict
	delays     wait.Backoff
	// until is the end of the current delay, after which the agent repairs the object once more.
	until time.Time
}

// recordRepair counts a repair of drift. After a quiet period the count starts again.
func (b *conflictBackoff) recordRepair(now time.Time, conflict kube.Conflict) {
	if b.until.IsZero() && now.Sub(b.lastRepair) > repairWindow {
		*b = conflictBackoff{
			delays: wait.Backoff{Duration: minConflictDelay, Factor: 2, Steps: math.MaxInt, Cap: maxConflictDelay},
		}
	}
	b.repairs++
	b.lastRepair = now
	b.until = time.Time{}
	if conflict.Managers != nil {
		b.conflict = conflict
	}
}

// shouldWait reports whether drift is to be left alone for now. It starts the next delay if one is due.
func (b *conflictBackoff) shouldWait(now time.Time) bool {
	if b.until.IsZero() && b.repairs >= maxRepairs && now.Sub(b.lastRepair) <= repairWindow {
		b.until = now.Add(b.delays.Step())
	}
	return now.Before(b.until)
}

// String is the message of a contested object.
func (b *conflictBackoff) String() string {
	cause := "something keeps deleting it, or fields of it"
	if b.conflict.Managers != nil {
		cause = fmt.Sprintf("field manager %s keeps changing %s",
			strings.Join(b.conflict.Managers, ", "), strings.Join(b.conflict.Fields, ", "))
	}
	return fmt.Sprintf("%s; after %d repairs it is left alone until %s", cause, b.repairs, b.until.UTC().Format(time.RFC3339))
}

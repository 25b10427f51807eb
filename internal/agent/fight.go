package agent

import (
	"fmt"
	"strings"
	"time"

	"github.com/slipway-fleet/slipway/internal/kube"
)

// It is a fight once an object has needed fightRepairs repairs, each within fightGap of the last.
const (
	fightRepairs = 8
	fightGap     = 2 * time.Minute
	shortestRest = time.Minute
	longestRest  = 30 * time.Minute
)

// fight keeps the agent from undoing another controller's work without end.
type fight struct {
	repairs int
	last    time.Time
	rival   kube.Conflict
	// until is the end of the rest, after which the agent tries once more.
	until time.Time
}

func (f *fight) repaired(now time.Time, rival kube.Conflict) {
	if f.until.IsZero() && now.Sub(f.last) > fightGap {
		*f = fight{}
	}
	f.repairs, f.last, f.until = f.repairs+1, now, time.Time{}
	if rival.Managers != nil {
		f.rival = rival
	}
}

// standsBack reports whether drift should be left alone for now. Each lost round doubles the rest.
func (f *fight) standsBack(now time.Time) bool {
	if f.until.IsZero() && f.repairs >= fightRepairs && now.Sub(f.last) <= fightGap {
		f.until = now.Add(min(shortestRest<<min(f.repairs-fightRepairs, 10), longestRest))
	}
	return now.Before(f.until)
}

func (f *fight) String() string {
	who := "something keeps deleting it, or fields of it"
	if f.rival.Managers != nil {
		who = fmt.Sprintf("field manager %s keeps changing %s", strings.Join(f.rival.Managers, ", "), strings.Join(f.rival.Fields, ", "))
	}
	return fmt.Sprintf("%s; after %d repairs it is left alone until %s", who, f.repairs, f.until.UTC().Format(time.RFC3339))
}

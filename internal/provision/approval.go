package provision

import (
	"encoding/json"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// Risk is a step that a driver takes only after an approval that has named it.
type Risk struct {
	// Key tells this very risk from any other, so that an approval does not cover a later one of the same name.
	Key    string
	Change v1.ObjectChange
}

// acceptance is what a plan that shows some risks hands to the task.
type acceptance struct {
	Risks []string `json:"risks"`
}

// Show returns some risks as the changes of a plan, and what a task gets as Approved once that is released.
func Show(risks []Risk) (changes []v1.ObjectChange, saved []byte) {
	var accepted acceptance
	for _, risk := range risks {
		risk.Change.Destructive = true
		risk.Change.Fields = []v1.FieldChange{}
		changes = append(changes, risk.Change)
		accepted.Risks = append(accepted.Risks, risk.Key)
	}
	saved, _ = json.Marshal(accepted) // It is strings.
	return changes, saved
}

// Accepts reports whether the task's approval has named a risk.
func (t *Task) Accepts(risk Risk) bool {
	var accepted acceptance
	_ = Recall(t.Approved, &accepted) // What cannot be read approves nothing.
	return slices.Contains(accepted.Risks, risk.Key)
}

// RequireApproval returns nil if all risks are approved. Otherwise it returns the error that stops the task,
// and sets the outcome that raises a plan with the risks and the steps that would follow.
func (t *Task) RequireApproval(risks []Risk, steps ...string) error {
	open := slices.DeleteFunc(slices.Clone(risks), t.Accepts)
	if len(open) == 0 {
		return nil
	}
	t.Findings = steps
	t.Changes, t.Saved = Show(risks)
	const mostLogged = 100
	for _, risk := range open[:min(len(open), mostLogged)] {
		t.Log("", "needs approval: %s: %s", risk.Change.ObjectID, risk.Change.Note)
	}
	first := fmt.Sprintf("%s: %s", open[0].Change.ObjectID, open[0].Change.Note)
	if len(open) > 1 {
		first += " (and " + problem.Count(len(open)-1, "more step") + ")"
	}
	return fmt.Errorf("this needs approval: %s", first)
}

package provision

import (
	"encoding/json"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// Risk is a destructive step. A driver takes it only after a plan that lists it has been approved.
type Risk struct {
	// Key identifies this occurrence, so that an approval does not cover a later object with the same name.
	Key    string
	Change v1.ObjectChange
}

// acceptance lists the keys of the approved risks. It is stored with the plan and handed to the task.
type acceptance struct {
	Risks []string `json:"risks"`
}

// Show converts risks to the changes of a plan. The task receives saved as Task.Approved once that plan is released.
func Show(risks []Risk) (changes []v1.ObjectChange, saved []byte) {
	var accepted acceptance
	for _, risk := range risks {
		risk.Change.Destructive = true
		risk.Change.Fields = []v1.FieldChange{}
		changes = append(changes, risk.Change)
		accepted.Risks = append(accepted.Risks, risk.Key)
	}
	saved, _ = json.Marshal(accepted) // Strings always marshal.
	return changes, saved
}

// Accepts reports whether the task's approval covers the risk.
func (t *Task) Accepts(risk Risk) bool {
	var accepted acceptance
	_ = Recall(t.Approved, &accepted) // What cannot be read approves nothing.
	return slices.Contains(accepted.Risks, risk.Key)
}

// RequireApproval returns nil if all risks are approved. Otherwise it returns an error that stops the task, and sets
// the Outcome so that the server creates a plan with the risks and the steps that would follow.
func (t *Task) RequireApproval(risks []Risk, steps ...string) error {
	open := slices.DeleteFunc(slices.Clone(risks), t.Accepts)
	if len(open) == 0 {
		return nil
	}
	t.Findings = steps
	t.Changes, t.Saved = Show(risks)
	const maxLogged = 100
	for _, risk := range open[:min(len(open), maxLogged)] {
		t.Log("", "needs approval: %s: %s", risk.Change.ObjectID, risk.Change.Note)
	}
	first := fmt.Sprintf("%s: %s", open[0].Change.ObjectID, open[0].Change.Note)
	if len(open) > 1 {
		first += " (and " + problem.Count(len(open)-1, "more step") + ")"
	}
	return fmt.Errorf("this needs approval: %s", first)
}

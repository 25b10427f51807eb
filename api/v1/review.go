package v1

// Left returns the clusters that a plan goes on without. One that has ended unreleased is shown as it was planned.
func (p *Plan) Left() map[string]string {
	switch p.State {
	case PlanSuperseded, PlanDiscarded, PlanExpired, PlanAborted:
		return nil
	default:
		return p.Dropped
	}
}

// AddReview works out the review of the plan as it stands.
func (p *Plan) AddReview() { p.Summary.AddReview(p.Left()) }

package v1

// PlanStreamType is the media type of a reply with one PlanUpdate on each line. A request for a plan asks for it in Accept.
const PlanStreamType = "application/x-ndjson"

// Progress tells how far some work has come, as in "Planned 120 of 1,000 clusters".
type Progress struct {
	Action string `json:"action" doc:"What has been done, such as Planned. The count starts again with each step."`
	Done   int    `json:"done"`
	Total  int    `json:"total"`
	Noun   string `json:"noun" doc:"What is counted, in the singular, such as cluster."`
}

// PlanUpdate is one line of a streamed reply, and has one of its fields. The last has the plan or the error.
type PlanUpdate struct {
	Progress *Progress `json:"progress,omitempty"`
	Plan     *Plan     `json:"plan,omitempty"`
	Error    *Error    `json:"error,omitempty"`
}

package v1

import "time"

// ChartTestRequest asks for the tests of a cluster's charts to be run: all of them, unless it narrows that down.
type ChartTestRequest struct {
	Addon   string `json:"addon,omitempty" doc:"Only the charts of this add-on."`
	Group   string `json:"group,omitempty" doc:"Only the chart of this group."`
	Timeout int    `json:"timeout,omitempty" minimum:"0" maximum:"3600" doc:"Seconds that each test may take. Left out, 300."`
}

// TestState tells how far a run of tests, or one of them, has come.
type TestState string

// The states. Only a single test can be skipped.
const (
	TestPending   TestState = "Pending"
	TestRunning   TestState = "Running"
	TestSucceeded TestState = "Succeeded"
	TestFailed    TestState = "Failed"
	TestSkipped   TestState = "Skipped"
)

// Ended reports whether the state is final.
func (s TestState) Ended() bool { return s != TestPending && s != TestRunning }

// ChartTestRun is one run of the tests of some charts in a cluster.
type ChartTestRun struct {
	ID        string            `json:"id"`
	Author    string            `json:"author"`
	CreatedAt time.Time         `json:"createdAt"`
	State     TestState         `json:"state" enum:"Pending,Running,Succeeded,Failed"`
	Message   string            `json:"message,omitempty" doc:"Why it has failed."`
	Notes     []string          `json:"notes,omitempty" doc:"The charts whose tests are not known."`
	Tests     []ChartTestResult `json:"tests" doc:"In the order in which they run."`
}

// ChartTestResult is what has become of one hook of a run.
type ChartTestResult struct {
	Addon string `json:"addon,omitempty"`
	Group string `json:"group"`
	ObjectID
	TestOutcome
}

// TestOutcome is an agent's account of one hook. Secrets are masked in it.
type TestOutcome struct {
	State   TestState `json:"state" enum:"Pending,Running,Succeeded,Failed,Skipped"`
	Message string    `json:"message,omitempty"`
	Log     string    `json:"log,omitempty" doc:"The last lines of its pod's log. Only for those who may run it."`
}

// ChartTests is what an agent needs for a run.
type ChartTests struct {
	Charts []TestedChart `json:"charts"`
	// Timeout is in seconds, for each hook.
	Timeout int `json:"timeout"`
}

// TestedChart is the tests of one released chart.
type TestedChart struct {
	// Hooks are in the order in which they run.
	Hooks []Object `json:"hooks"`
	// Secrets are the objects of its release that hold any, so that the agent can mask those.
	Secrets []Object `json:"secrets,omitempty"`
	// Namespaces and DataKinds are as in its release.
	Namespaces []string    `json:"namespaces,omitempty"`
	DataKinds  []GroupKind `json:"dataKinds,omitempty"`
}

// ChartTestProgress is an agent's account of a run so far.
type ChartTestProgress struct {
	Outcomes []TestOutcome `json:"outcomes" doc:"One for each hook of each chart."`
	Done     bool          `json:"done,omitempty"`
}

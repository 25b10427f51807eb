package v1

// TestDocument is a cluster that exists only to check what a template makes of it.
type TestDocument struct {
	Header
	Spec TestSpec `json:"spec" required:"true"`
}

// TestSpec is values and what should come of them.
type TestSpec struct {
	Template TemplateRef       `json:"template,omitzero" doc:"The version to test. Give this or addon."`
	Addon    string            `json:"addon,omitempty" doc:"The add-on to test, at the version and with the values that the cluster's labels give it."`
	Cluster  *Metadata         `json:"cluster,omitempty" doc:"The cluster's name and labels; the test's own if left out."`
	Profile  string            `json:"profile,omitempty"`
	Values   *Node             `json:"values,omitempty" doc:"The template's parameters, by key."`
	Set      map[string]string `json:"set,omitempty" doc:"Generated values and dc_ variables, as with render --set."`
	Expect   Expectations      `json:"expect" required:"true"`

	Kubernetes string `json:"kubernetesVersion,omitempty" doc:"The version that charts are rendered for."`
}

// Expectations are what a test asserts.
type Expectations struct {
	Source `json:"-"`

	Objects  []ExpectedObject `json:"objects,omitempty"`
	Count    *int             `json:"count,omitempty" doc:"How many objects there are in all."`
	Errors   []ExpectedError  `json:"errors,omitempty" doc:"The cluster must be refused with exactly these errors."`
	Snapshot string           `json:"snapshot,omitempty" doc:"A file, relative to this document, that holds the whole output. test --update writes it."`
}

// ExpectedObject asserts that an object is there, or is not, and what it holds.
type ExpectedObject struct {
	Source `json:"-"`

	Kind      string           `json:"kind" required:"true"`
	Name      string           `json:"name,omitempty"`
	Namespace string           `json:"namespace,omitempty"`
	Absent    bool             `json:"absent,omitempty" doc:"No such object may be rendered."`
	Fields    map[string]*Node `json:"fields,omitempty" doc:"Values by JSON pointer; null for a field that must be missing."`
}

// ExpectedError asserts that a cluster is refused.
type ExpectedError struct {
	Source `json:"-"`

	Field    string `json:"field,omitempty" doc:"The parameter or field at fault."`
	Contains string `json:"contains,omitempty" doc:"Text in the message."`
}

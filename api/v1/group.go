package v1

// Group is a section of manifests for the agent.
type Group struct {
	Section
	Chart     *Chart   `json:"chart,omitempty" doc:"A Helm chart. The body is then its values, and the group's name that of the release."`
	Mode      string   `json:"mode,omitempty" enum:"sync,once,report" doc:"sync keeps objects as declared; once only creates them; report only shows differences."`
	DependsOn []string `json:"dependsOn,omitempty" doc:"Groups that must be applied and healthy first."`
}

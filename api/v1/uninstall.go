package v1

// Uninstall is a chart that has left a release, with its delete hooks.
// They are not among the release's groups, so an agent that does not know them cannot take them for other objects.
type Uninstall struct {
	ID    string `json:"id,omitempty" doc:"What the grants to run its hooks cover."`
	Group string `json:"group"`
	// Objects are those of the chart that are to be deleted. No hook runs if one of them stays.
	Objects []ObjectID `json:"objects"`
	// Hooks are in the order in which they run. A release has only those that an approval has named.
	Hooks []Object `json:"hooks"`
	// Namespaces are as in the last release that had the chart.
	Namespaces []string `json:"namespaces,omitempty"`
}

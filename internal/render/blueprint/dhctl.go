package blueprint

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// ForDhctl sorts a revision's objects into the three files that Deckhouse's installer takes,
// each as a section. It returns none unless the revision has Deckhouse's ClusterConfiguration.
func ForDhctl(r *revision.Revision) []v1.ObjectGroup {
	ssh := v1.ObjectGroup{Name: "ssh"}
	config := v1.ObjectGroup{Name: "config"}
	resources := v1.ObjectGroup{Name: "resources"}
	for section, object := range revision.Objects(r.Infrastructure) {
		var root v1.Node
		switch {
		case section.Name == revision.PlatformSection:
		case object.APIGroup != "dhctl.deckhouse.io":
			config.Objects = append(config.Objects, object)
		case root.UnmarshalJSON(object.JSON) == nil && root.TextOf("role") != string(Worker):
			// dhctl refuses the fields that the kubeadm driver adds to a host.
			object.JSON = root.Without("role", "nodeName", "nodeAddress", "labels", "taints").AppendJSON(nil)
			ssh.Objects = append(ssh.Objects, object)
		}
	}
	for _, object := range revision.Objects(r.Groups) {
		resources.Objects = append(resources.Objects, object)
	}
	isCluster := func(o v1.Object) bool { return o.Is("deckhouse.io", "ClusterConfiguration") }
	if !slices.ContainsFunc(config.Objects, isCluster) {
		return nil
	}
	sections := []v1.ObjectGroup{ssh, config, resources}
	return slices.DeleteFunc(sections, func(s v1.ObjectGroup) bool { return s.Objects == nil })
}

package blueprint

import (
	"slices"

	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// ForDhctl sorts a revision's objects into the three files that Deckhouse's installer takes,
// each as a section. It returns none unless the revision has Deckhouse's ClusterConfiguration.
func ForDhctl(r *revision.Revision) []revision.Section {
	ssh, config, resources := revision.Section{Name: "ssh"}, revision.Section{Name: "config"}, revision.Section{Name: "resources"}
	for section, object := range revision.Objects(r.Infrastructure) {
		var root tree.Node
		switch {
		case section.Name == revision.PlatformSection:
		case object.APIGroup != "dhctl.deckhouse.io":
			config.Objects = append(config.Objects, object)
		case root.UnmarshalJSON(object.JSON) == nil && root.TextOf("role") != string(Worker): // dhctl refuses what the kubeadm driver adds to a host.
			object.JSON = root.Without("role", "nodeName", "nodeAddress", "labels", "taints").AppendJSON(nil)
			ssh.Objects = append(ssh.Objects, object)
		}
	}
	for _, object := range revision.Objects(r.Groups) {
		resources.Objects = append(resources.Objects, object)
	}
	if !slices.ContainsFunc(config.Objects, func(o revision.Object) bool { return o.Is("deckhouse.io", "ClusterConfiguration") }) {
		return nil
	}
	return slices.DeleteFunc([]revision.Section{ssh, config, resources}, func(s revision.Section) bool { return s.Objects == nil })
}

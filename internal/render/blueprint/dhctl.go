package blueprint

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// ForDhctl sorts a revision's objects into the three files that Deckhouse's installer takes,
// each as a section. It returns none unless the revision has Deckhouse's ClusterConfiguration.
func ForDhctl(r *revision.Revision) []v1.ObjectGroup {
	ssh, config, resources := v1.ObjectGroup{Name: "ssh"}, v1.ObjectGroup{Name: "config"}, v1.ObjectGroup{Name: "resources"}
	for section, object := range revision.Objects(r.Infrastructure) {
		var root v1.Node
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
	if !slices.ContainsFunc(config.Objects, func(o v1.Object) bool { return o.Is("deckhouse.io", "ClusterConfiguration") }) {
		return nil
	}
	return slices.DeleteFunc([]v1.ObjectGroup{ssh, config, resources}, func(s v1.ObjectGroup) bool { return s.Objects == nil })
}

package blueprint

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// Cluster API replaces machines when the name of their template changes. It ignores a change to the content.

const (
	bootstrapGroup      = "bootstrap." + ClusterAPIGroup
	infrastructureGroup = "infrastructure." + ClusterAPIGroup
	hashLength          = 10
)

var contentHash = regexp.MustCompile(`^-[0-9a-f]{10}$`)

// NameTemplates renames the templates that a cluster's machines are made from, so that new content has a new name, and
// updates all references to them. A template that the released sections have with the same content keeps the name that
// it has there.
func NameTemplates(sections, released []v1.ObjectGroup, key revision.Key) {
	names := map[v1.ObjectID]string{}
	used := usedTemplates(sections)
	for section, object := range revision.Objects(sections) {
		if section.Name != revision.PlatformSection && used[object.ObjectID] {
			names[object.ObjectID] = nameOf(object, released, key)
		}
	}
	// A platform manifest is applied only once, so it goes on using the template that it began with.
	kept := map[v1.ObjectID]bool{}
	for section, object := range revision.Objects(sections) {
		if section.Name == revision.PlatformSection {
			for id := range references(parsed(object), object.Namespace) {
				kept[id] = names[id] != ""
			}
		}
	}
	for _, section := range sections {
		for i, object := range section.Objects {
			object.Keep = object.Keep || kept[object.ObjectID]
			section.Objects[i] = renamed(object, names)
		}
	}
}

// renamed returns an object with new names for itself and for those that it refers to.
func renamed(object v1.Object, names map[v1.ObjectID]string) v1.Object {
	root := parsed(object)
	for id, nodes := range references(root, object.Namespace) {
		for _, node := range nodes {
			node.Get("name").Text = cmp.Or(names[id], id.Name)
		}
	}
	if name := names[object.ObjectID]; name != "" {
		object.Name = name
		root.Get("metadata", "name").Text = name
	}
	object.JSON = root.AppendJSON(nil)
	return object
}

func nameOf(template v1.Object, released []v1.ObjectGroup, key revision.Key) string {
	// A profile fills in the bootstrap templates. Any other has the name that its author chose, until it changes under
	// that name.
	needsHash := template.APIGroup == bootstrapGroup
	for _, old := range revision.Objects(released) {
		if !isNamedAfter(old.ObjectID, template.ObjectID) {
			continue
		}
		if bytes.Equal(specOf(old), specOf(template)) {
			return old.Name
		}
		needsHash = true
	}
	if !needsHash {
		return template.Name
	}
	if len(template.Secrets) == 0 { // Then the name is the same offline.
		key = nil
	}
	return template.Name + "-" + key.Digest(specOf(template))[:hashLength]
}

// isNamedAfter reports whether an object has another's name, with or without the hash of its content.
func isNamedAfter(id, written v1.ObjectID) bool {
	suffix, found := strings.CutPrefix(id.Name, written.Name)
	id.Name = written.Name
	return found && id == written && (suffix == "" || contentHash.MatchString(suffix))
}

// Succeeds reports whether the template next replaces old, under a name with the hash of its new content.
func Succeeds(next, old v1.ObjectID) bool {
	written := next
	cut := len(next.Name) - hashLength - 1
	if cut > 0 && contentHash.MatchString(next.Name[cut:]) {
		written.Name = next.Name[:cut]
	}
	return isTemplate(next) && isNamedAfter(old, written)
}

func isTemplate(id v1.ObjectID) bool {
	return id.APIGroup == bootstrapGroup || id.APIGroup == infrastructureGroup && strings.HasSuffix(id.Kind, "Template")
}

// usedTemplates returns the templates that pools of machines refer to. Cluster API itself tracks the content of a
// ClusterClass's templates.
func usedTemplates(sections []v1.ObjectGroup) map[v1.ObjectID]bool {
	used := map[v1.ObjectID]bool{}
	for _, object := range revision.Objects(sections) {
		isPool := object.APIGroup == ClusterAPIGroup &&
			slices.Contains([]string{"MachineDeployment", "MachinePool"}, object.Kind)
		if isPool || object.APIGroup == "controlplane."+ClusterAPIGroup {
			for id := range references(parsed(object), object.Namespace) {
				used[id] = isTemplate(id)
			}
		}
	}
	return used
}

// references returns the maps in an object that name another object of its namespace.
func references(root *v1.Node, namespace string) map[v1.ObjectID][]*v1.Node {
	found := map[v1.ObjectID][]*v1.Node{}
	for _, node := range root.Walk() {
		id := v1.ObjectID{
			APIGroup:  node.TextOf("apiGroup"),
			Kind:      node.TextOf("kind"),
			Namespace: namespace,
			Name:      node.TextOf("name"),
		}
		if id.APIGroup == "" {
			id.APIGroup, _, _ = strings.Cut(node.TextOf("apiVersion"), "/")
		}
		if id.Kind != "" && id.Name != "" {
			found[id] = append(found[id], node)
		}
	}
	return found
}

func parsed(object v1.Object) *v1.Node {
	var root v1.Node
	_ = root.UnmarshalJSON(object.JSON) // It was written from a tree.
	return &root
}

func specOf(object v1.Object) []byte { return []byte(gjson.GetBytes(object.JSON, "spec").Raw) }

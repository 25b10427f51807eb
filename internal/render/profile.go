package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
	"github.com/slipway-fleet/slipway/internal/render/engine"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// profileGroup holds the manifests that a profile gives the cluster itself. The name of no template's group can start so.
const profileGroup = "_profile"

// readProfiles completes the profiles among the documents, and notes what is wrong with them.
func (f *Fleet) readProfiles(set *document.Set) {
	stored := document.Only[*v1.ProfileDocument](f.Stored.Documents)
	for _, doc := range set.Profiles {
		var before v1.ProfileSpec
		i := slices.IndexFunc(stored, func(old *v1.ProfileDocument) bool { return old.Metadata.Name == doc.Metadata.Name })
		if i >= 0 {
			before = stored[i].Spec
		}
		f.stated[doc.Metadata.Name] = true
		if doc.Node != nil {
			profile.Unmask(doc, before, f.env.Generate == nil)
			_, mistakes := compilePatches(doc.Spec.Patches)
			doc.Problems.Merge(slices.Concat(mistakes, blueprint.CheckSettings(doc.Node.Get("spec"))).In("profile " + doc.Metadata.Name))
		}
	}
	f.readSources(set)
	f.Documents = set.StoredDocuments()
	f.Profiles = profile.NewLibrary(slices.Concat(f.Stored.Documents, f.Documents), f.Stored.ProfileStates, f.env.Profiles, f.env.Key, f.env.Validator)
	for _, doc := range set.Secrets {
		f.problems.Merge(doc.Problems)
	}
	for _, doc := range set.Profiles {
		f.problems.Merge(doc.Problems)
	}
	if len(set.Profiles)+len(set.Secrets) == 0 || f.problems.Failed() {
		return
	}
	for _, name := range f.Profiles.Names() {
		for _, p := range f.Profiles.Resolve(name).Problems {
			f.problems.Warn(p.Position, p.Field, "profile %s is not ready, so no cluster can choose it: %s", name, p.Message)
		}
	}
	for _, doc := range set.Profiles {
		f.warnAboutProfile(doc, !slices.ContainsFunc(stored, func(old *v1.ProfileDocument) bool { return document.SameStored(old, doc) }))
	}
}

// warnAboutProfile warns of what in a profile would show only later, or never.
func (f *Fleet) warnAboutProfile(doc *v1.ProfileDocument, edited bool) {
	name := doc.Metadata.Name
	now := f.Profiles.Resolve(name)
	for _, p := range blueprint.CheckDefaults(doc.Node.Get("spec").Over(f.Profiles.State(now.Snapshot).Settings)) {
		if p.Line > 0 { // The rest is not this document's.
			f.problems.Warn(p.Position, p.Field, "profile %s, for a cluster that kubeadm builds: %s", name, p.Message)
		}
	}
	for i, custom := range doc.Spec.CustomManifests {
		found := now.Status.Selections[i]
		if custom.Client != nil && found.Client == nil || custom.Platform != nil && found.Platform == nil {
			f.problems.Warn(
				doc.At("spec", "customManifests"),
				"spec.customManifests",
				"profile %s: a selector of customManifests[%d] finds no Secret",
				name,
				i,
			)
		}
	}
	var behind []string
	for _, cluster := range slices.Sorted(maps.Keys(f.Stored.Clusters)) {
		if f.Stored.Clusters[cluster].Addon != nil {
			continue
		}
		pin := f.Stored.Clusters[cluster].Profile
		its := f.Profiles.Resolve(pin.Name)
		if edited && f.follows(pin) && its != nil && its.Snapshot != pin.Snapshot && (pin.Of() == name || name == v1.DefaultProfile) {
			behind = append(behind, cluster)
		}
	}
	if behind != nil {
		f.problems.Warn(
			doc.At(),
			"",
			"profile %s: its new settings reach %s only by slipway cluster refresh-profile",
			name,
			problem.Names("cluster", behind),
		)
	}
}

// Passwords returns the keys that any template takes as passwords, or has done so.
func (f *Fleet) Passwords() profile.Passwords {
	all := maps.Clone(f.index.documents)
	maps.Copy(all, f.Stored.Outlines)
	return profile.PasswordsOf(all)
}

// follows reports whether the documents state a cluster's profile, or the default that fills it in.
// Only then does the cluster take new values and patches: until an edit's rollout has reached it, no other change may carry that along.
func (f *Fleet) follows(pin profile.Pin) bool {
	return f.stated[pin.Of()] || f.stated[v1.DefaultProfile]
}

func (f *Fleet) overlayChanges(spec *Spec) bool {
	if spec.Addon != nil || !f.follows(spec.Profile) {
		return false
	}
	now := f.Profiles.Resolve(spec.Profile.Name)
	return now != nil && now.Overlay != spec.Profile.Overlay
}

// takeProfile decides what the cluster has of its profile. It takes a snapshot when it is new, changes profile, or is refreshed.
func (c *Cluster) takeProfile() {
	f := c.fleet
	name := c.written.Spec.Profile
	at := c.written.At("spec", "profile")
	if name == v1.DefaultProfile {
		name = ""
	}
	c.Spec.Profile.Name = name
	fresh := c.Prior == nil || c.Prior.Profile.Name != name || f.env.Refresh[c.Spec.Name]
	if !fresh {
		c.Spec.Profile = c.Prior.Profile
	}
	if fresh || f.follows(c.Spec.Profile) {
		now := f.Profiles.Resolve(name)
		switch {
		case now == nil:
			c.problems.Add(at, "spec.profile", "no profile %q%s", name, problem.Suggest(name, f.Profiles.Names()))
		case now.Document.Problems.Failed():
			c.problems.Add(at, "spec.profile", "profile %s has errors", now.Of())
		case !fresh:
			c.Spec.Profile.Overlay = now.Overlay
		case now.Problems.Failed():
			c.problems.Add(at, "spec.profile", "profile %s is not ready: %s", now.Of(), now.Problems[0].Error())
		default:
			c.Spec.Profile = now.Pin
		}
	}
	pin := c.Spec.Profile
	if pin.Platform && len(validation.IsDNS1123Label(c.Spec.Name)) > 0 {
		c.problems.Add(
			at,
			"spec.profile",
			"profile %s has platform manifests, which go to a namespace named after the cluster; take the dots out of its name",
			pin.Of(),
		)
	}
	c.snapshot, c.overlay = f.Profiles.State(pin.Snapshot), f.Profiles.State(pin.Overlay)
	_, known := f.patches[pin.Overlay]
	if !known {
		f.patches[pin.Overlay], _ = compilePatches(c.overlay.Patches) // Its mistakes are the profile's.
		for i := range f.patches[pin.Overlay] {
			f.patches[pin.Overlay][i].shared = true
		}
	}
	c.patches = slices.Concat(f.patches[pin.Overlay], c.patches)
}

// profileData returns .Profile, made afresh because a body may change it.
func (c *Cluster) profileData() map[string]any {
	if !c.readsProfile() {
		return map[string]any{}
	}
	settings := c.snapshot.Settings
	return profile.Data(settings.With("license", c.Spec.Vault.Resolve(settings.Get("license"))))
}

func (c *Cluster) readsProfile() bool {
	return c.Version.checker.MayRead("Profile") || len(c.groups) > 0
}

// addProfileManifests adds a group that is created once, after all others; and a section for the management cluster.
func (c renderer) addProfileManifests(result *revision.Revision) {
	read := func(all []profile.Manifests) (documents []engine.Document) {
		for _, m := range all {
			some, _ := m.Documents(c.Spec.Name) // The profile was ready.
			documents = append(documents, some...)
		}
		return documents
	}
	if len(c.snapshot.Client) > 0 {
		group := v1.ObjectGroup{Name: profileGroup, Mode: v1.ModeOnce}
		for _, other := range result.Groups {
			group.DependsOn = append(group.DependsOn, other.Name)
		}
		result.Groups = append(result.Groups, c.out.section(group, read(c.snapshot.Client), true))
	}
	documents := read(c.snapshot.Platform)
	if documents != nil {
		section := v1.ObjectGroup{Name: revision.PlatformSection}
		for _, doc := range documents { // No patch applies, since one could lead out of the namespace.
			root := doc.Root.With("metadata", doc.Root.Get("metadata").With("namespace", tree.Text(c.Spec.Name))).Sorted()
			object, ok := c.out.object(doc, root, nil, false)
			if ok {
				section.Objects = append(section.Objects, object)
			}
		}
		result.Infrastructure = append(result.Infrastructure, section)
	}
}

// profileNotices tells what a new snapshot changes, which no object need show.
func (c *Cluster) profileNotices() (notices []string) {
	was, is := c.Prior.Profile, c.Spec.Profile
	switch {
	case was.Name != is.Name:
		notices = append(notices, "the profile changes from "+was.Of()+" to "+is.Of())
	case was.Snapshot == "" && is.Snapshot != "":
		notices = append(notices, "it takes the settings of profile "+is.Of())
	}
	if was.Snapshot == is.Snapshot || was.Snapshot == "" {
		return notices
	}
	leaves := func(settings *v1.Node) map[string]string {
		texts := map[string]string{}
		var walk func(*tree.Path, *v1.Node)
		walk = func(path *tree.Path, node *v1.Node) {
			if node.Kind != v1.MapNode {
				texts[path.String()] = string(node.AppendJSON(nil))
				return
			}
			for _, item := range node.Items {
				walk(&tree.Path{Parent: path, Key: item.Key}, item)
			}
		}
		walk(nil, settings)
		return texts
	}
	before := leaves(c.fleet.Profiles.State(was.Snapshot).Settings)
	after := leaves(c.snapshot.Settings)
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		const longest = 160
		from := cmp.Or(before[path], "nothing")
		to := cmp.Or(after[path], "nothing")
		switch {
		case from == to:
		case path == "license" || path == "nodeSettings.files" || strings.Contains(from+to, "@") || len(from)+len(to) > longest:
			notices = append(notices, "its profile's "+path+" changes")
		default:
			notices = append(notices, fmt.Sprintf("its profile's %s changes from %s to %s", path, from, to))
		}
	}
	return notices
}

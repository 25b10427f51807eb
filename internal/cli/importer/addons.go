package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// addon is the units, at most one of each cluster, that share a template.
type addon struct {
	name      string
	units     []*Unit
	dependsOn []string
}

// addons sorts the units of all clusters into add-ons.
func (f *Fleet) addons() []*addon {
	var units []*Unit
	for _, cluster := range slices.Sorted(maps.Keys(f.units)) {
		f.addNamespaces(f.units[cluster])
		f.turnOffSecondOwners(f.units[cluster])
		f.settleDependencies(f.units[cluster])
		units = append(units, f.units[cluster]...)
	}
	var addons []*addon
	of := map[*Unit]*addon{}
	taken := names{emptyTemplate: true}
	classes := classify(units)
	for _, class := range classes {
		a := &addon{name: taken.take("-", nameChoices(class, classes)...), units: class}
		addons = append(addons, a)
		for _, u := range class {
			of[u] = a
		}
	}
	for _, a := range addons {
		for _, dependency := range a.units[0].DependsOn {
			a.dependsOn = append(a.dependsOn, of[dependency].name)
		}
		slices.Sort(a.dependsOn)
	}
	slices.SortFunc(addons, func(a, b *addon) int { return cmp.Compare(a.name, b.name) })
	return addons
}

// classify groups the units that one template can render, and that have the same dependencies: an add-on has those in
// all its clusters. Splitting one group may split those that depend on it, so it repeats until nothing changes.
func classify(units []*Unit) (classes [][]*Unit) {
	keys := map[*Unit]string{}
	seen := map[string]int{}
	for _, u := range units {
		shape := u.shape()
		seen[u.Cluster+" "+shape]++
		keys[u] = fmt.Sprint(seen[u.Cluster+" "+shape], shape)
	}
	for {
		numbers := map[string]int{}
		var next [][]*Unit
		for _, u := range units {
			if _, known := numbers[keys[u]]; !known {
				numbers[keys[u]] = len(next)
				next = append(next, nil)
			}
			next[numbers[keys[u]]] = append(next[numbers[keys[u]]], u)
		}
		if len(next) == len(classes) {
			return classes
		}
		classes = next
		refined := map[*Unit]string{}
		for _, u := range units {
			var dependencies []int
			for _, dependency := range u.DependsOn {
				dependencies = append(dependencies, numbers[keys[dependency]])
			}
			slices.Sort(dependencies)
			refined[u] = fmt.Sprint(numbers[keys[u]], dependencies)
		}
		keys = refined
	}
}

// shape returns all of a unit that neither a parameter nor a version of its template can change.
func (u *Unit) shape() string {
	parts := []any{Name(u.Name), Map("ignore", u.IgnoreFields).AppendJSON(nil)}
	for _, g := range u.Groups {
		parts = append(parts, g.Name, g.Namespace, g.Mode, g.DependsOn)
	}
	if r := u.Release; r != nil {
		parts = append(parts, r.Name, r.Namespace, r.Chart.Name, r.APIVersions)
		for _, layer := range r.valueLayers() {
			parts = append(parts, layer.Kind.String())
		}
	}
	return fmt.Sprintf("%q", parts)
}

// valueLayers returns at least one layer.
func (r *Release) valueLayers() []*v1.Node {
	if len(r.layers) == 0 {
		return []*v1.Node{Map()}
	}
	return r.layers
}

// nameChoices tells add-ons with one name apart by their namespace, or else by their first cluster.
func nameChoices(class []*Unit, classes [][]*Unit) []string {
	first := class[0]
	namespace := func(u *Unit) string {
		if u.Release == nil {
			return ""
		}
		return u.Release.Namespace
	}
	rivals := slices.DeleteFunc(slices.Clone(classes), func(other []*Unit) bool {
		return other[0] == first || Name(other[0].Name) != Name(first.Name)
	})
	switch {
	case len(rivals) == 0:
		return []string{Name(first.Name)}
	case slices.ContainsFunc(rivals, func(other []*Unit) bool { return namespace(other[0]) == namespace(first) }):
		return []string{Name(first.Name + "-" + first.Cluster)}
	case first.Release == nil:
		return []string{Name(first.Name + "-manifests")}
	case slices.ContainsFunc(rivals, func(other []*Unit) bool { return other[0].Release != nil }) && namespace(first) != first.Name:
		return []string{Name(first.Name + "-" + namespace(first))}
	}
	return []string{Name(first.Name)}
}

// addNamespaces gives each unit the Namespace that the old tool would create for it, unless a manifest declares that.
func (f *Fleet) addNamespaces(units []*Unit) {
	declared := map[string]*Unit{}
	for _, u := range units {
		for _, object := range u.objects() {
			if object.TextOf("kind") == "Namespace" && !u.turnedOff {
				declared[object.TextOf("metadata", "name")] = u
			}
		}
	}
	created := map[string]*v1.Node{}
	for _, u := range units {
		name := u.NewNamespace.TextOf("metadata", "name")
		owner := declared[name]
		switch {
		case name == "" || name == "default" || name == "kube-system":
		case owner == nil:
			// Several add-ons may have it, as long as it is the same in all.
			created[name] = Merge(created[name], u.NewNamespace)
		case owner != u && owner.Passive() && len(owner.DependsOn) == 0:
			u.DependsOn = append(u.DependsOn, owner)
		}
	}
	for _, u := range units {
		namespace := created[u.NewNamespace.TextOf("metadata", "name")]
		if namespace == nil {
			continue
		}
		group := NamespaceGroup(namespace)
		for i := range u.Groups {
			u.Groups[i].DependsOn = append(slices.Clip(u.Groups[i].DependsOn), group.Name)
		}
		u.Groups = slices.Insert(u.Groups, 0, group)
	}
}

// turnOffSecondOwners finds manifests that two units have. The old tool lets them fight, while Slipway blocks the cluster.
func (f *Fleet) turnOffSecondOwners(units []*Unit) {
	type owned struct {
		unit   *Unit
		object *v1.Node
	}
	owners := map[string]owned{}
	for _, u := range units {
		for _, group := range u.Groups {
			for _, object := range group.Objects {
				id := APIGroup(object) + " " + Subject(object)
				kind := object.TextOf("kind")
				canShare := kind == "Namespace" || kind == "CustomResourceDefinition"
				if object.TextOf("metadata", "namespace") == "" && !canShare {
					id += " " + group.Namespace
				}
				first, has := owners[id]
				switch {
				case u.turnedOff:
				case !has || first.unit.turnedOff:
					owners[id] = owned{u, object}
				case !canShare || !Equal(first.object, object):
					f.TurnOff(u, object.At, "", "%s also has %s; keep it in one add-on", first.unit.Subject, Subject(object))
				}
			}
		}
	}
}

// settleDependencies drops those that would block a cluster: on a unit that is turned off, or in a cycle.
func (f *Fleet) settleDependencies(units []*Unit) {
	wanted := map[*Unit][]*Unit{}
	for _, u := range units {
		wanted[u] = u.DependsOn
		u.DependsOn = nil
	}
	for _, u := range units {
		for _, dependency := range wanted[u] {
			note := Note{Position: u.At, Effect: Dropped, Subject: u.Subject}
			switch {
			case dependency == u || slices.Contains(u.DependsOn, dependency):
			case dependency.turnedOff && !u.turnedOff:
				note.Message = fmt.Sprintf("it does not wait for %s, which is turned off; "+
					"add that to dependsOn when you turn it on", dependency.Subject)
				f.List(u.Cluster, note)
			case dependency.waitsFor(u, map[*Unit]bool{}):
				note.Message = fmt.Sprintf("it does not wait for %s, since that would be a cycle", dependency.Subject)
				f.List(u.Cluster, note)
			default:
				u.DependsOn = append(u.DependsOn, dependency)
			}
		}
	}
}

func (u *Unit) waitsFor(other *Unit, seen map[*Unit]bool) bool {
	if seen[u] {
		return false
	}
	seen[u] = true
	return u == other || slices.ContainsFunc(u.DependsOn, func(next *Unit) bool { return next.waitsFor(other, seen) })
}

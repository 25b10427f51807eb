package plan

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// ObjectQuery asks for the objects that a plan changes in one cluster.
type ObjectQuery struct {
	// Cluster may name one of its add-ons, as CLUSTER/ADDON.
	Cluster string
	// Pattern chooses those to open, as Kind/name or Kind/namespace/name. A * stands for any text. Without it all are only named.
	Pattern string
	// Redact takes more secrets out of a text than the revisions have marked. It may be nil.
	Redact func(string) string
	// Restricted is for a caller who may not read a chart's values or a driver's sections, which can spell out secrets.
	// It leaves out the driver's documents, and masks what any Secret holds wherever else that stands.
	Restricted bool
}

// FirstClusterWith returns the first unit in which an object that changes is known to match a pattern, or "".
func FirstClusterWith(s *v1.PlanSummary, pattern string) string {
	matches := matcher(pattern)
	for _, group := range s.Groups {
		for _, change := range group.Changes {
			for _, cluster := range group.Clusters {
				if matches(cmp.Or(change.Elsewhere[cluster], change.ObjectID.String())) {
					return v1.UnitName(cluster, group.Addon)
				}
				if change.Elsewhere == nil {
					break
				}
			}
		}
	}
	return ""
}

// UnitIn returns the unit that a name stands for: itself if the plan changes its objects, or else the first such add-on of that cluster, or "".
func UnitIn(s *v1.PlanSummary, name string) string {
	if s.ChangesObjectsOf(name) {
		return name
	}
	for _, group := range s.Groups {
		if slices.Contains(group.Clusters, name) {
			return v1.UnitName(name, group.Addon)
		}
	}
	return ""
}

// matcher takes an object's name as ID.String gives it. A pattern may leave out the namespace, and have a space after the kind.
func matcher(pattern string) func(string) bool {
	expression := strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(strings.Replace(pattern, " ", "/", 1), "")), `\*`, ".*")
	whole := regexp.MustCompile("(?is)^" + expression + "$")
	return func(object string) bool {
		kind, name, _ := strings.Cut(object, " ")
		_, bare, namespaced := strings.Cut(name, "/")
		return whole.MatchString(strings.TrimSuffix(kind+"/"+name, "/")) || namespaced && whole.MatchString(kind+"/"+bare)
	}
}

// OpenOffline is Open for a plan that was made offline.
func (p *Plan) OpenOffline(ctx context.Context, query ObjectQuery) (*v1.PlanObjects, error) {
	i := slices.IndexFunc(p.All(), func(each *Plan) bool { return UnitIn(&each.PlanSummary, query.Cluster) != "" })
	if i < 0 {
		return nil, fmt.Errorf("the plan changes no object in cluster %s", problem.Quote(query.Cluster))
	}
	summary := &p.All()[i].PlanSummary
	query.Cluster = UnitIn(summary, query.Cluster)
	current, next := p.revisions(ctx, query.Cluster)
	if next == nil {
		return nil, fmt.Errorf("render cluster %s: %w", query.Cluster, context.Cause(ctx))
	}
	return OpenObjects(summary, query, current, next)
}

// OpenObjects returns the objects of a cluster that the plan takes from one revision to the next. The first is nil for a new cluster.
func OpenObjects(s *v1.PlanSummary, query ObjectQuery, current, next *revision.Revision) (*v1.PlanObjects, error) {
	current = cmp.Or(current, &revision.Revision{})
	result := &v1.PlanObjects{Cluster: query.Cluster, Objects: []v1.PlanObject{}}
	matches := matcher(query.Pattern)
	before := manifests(current)
	after := manifests(next)
	hide := query.hider(current, next)
	for _, object := range objectsOf(s, query.Cluster, Diff(current, next)) {
		if query.Pattern != "" && !matches(object.ObjectID.String()) {
			continue
		}
		manifest := cmp.Or(after[object.ObjectID], before[object.ObjectID])
		switch {
		case query.Pattern == "" || manifest == nil:
		case query.Restricted && manifest.mode == "":
			object.Note = "a driver's document is hidden without the role author or reveal"
		default:
			if err := addManifests(&object, before[object.ObjectID], after[object.ObjectID], hide); err != nil {
				return nil, fmt.Errorf("write %s: %w", object.ObjectID, err)
			}
		}
		result.Objects = append(result.Objects, object)
	}
	return result, nil
}

// objectsOf takes the exact names from the cluster's own changes, and the notes from the plan, which knows what an undo withholds.
// Only the plan has the steps that an agent or a driver has reported.
func objectsOf(s *v1.PlanSummary, unit string, own []v1.ObjectChange) (objects []v1.PlanObject) {
	cluster, _ := v1.SplitUnit(unit)
	planned := map[string]v1.ObjectChange{}
	group := cmp.Or(s.GroupOf(unit), &v1.ChangeGroup{})
	for _, change := range group.Changes {
		planned[cmp.Or(change.Elsewhere[cluster], change.ObjectID.String())] = change
	}
	add := func(change v1.ObjectChange) {
		if !slices.ContainsFunc(objects, func(o v1.PlanObject) bool { return o.ObjectID == change.ObjectID && o.Action == change.Action }) {
			objects = append(objects, v1.PlanObject{Action: change.Action, ObjectID: change.ObjectID, Note: change.Note})
		}
	}
	for _, change := range own {
		known, found := planned[change.ObjectID.String()]
		if found && known.Action == change.Action {
			change.Note = known.Note
		}
		if found || change.Action != v1.ActionDelete { // Otherwise it goes to another owner.
			add(change)
		}
	}
	for _, change := range group.Changes {
		if change.Elsewhere == nil {
			add(change)
		} else if change.Action == v1.ActionRun {
			change.ObjectID = renamed(change.ObjectID, change.Elsewhere[cluster])
			add(change)
		}
	}
	return objects
}

// renamed returns an ID with the namespace and name of another object, as ID.String gives that. Without one it returns the ID.
func renamed(id v1.ObjectID, other string) v1.ObjectID {
	if _, path, found := strings.Cut(other, " "); found {
		id.Namespace, id.Name = "", path
		if namespace, name, namespaced := strings.Cut(path, "/"); namespaced {
			id.Namespace, id.Name = namespace, name
		}
	}
	return id
}

// manifests finds a revision's objects. Those of the infrastructure have no mode.
func manifests(r *revision.Revision) map[v1.ObjectID]*placedObject {
	objects := map[v1.ObjectID]*placedObject{}
	for _, object := range place(r.Infrastructure) {
		objects[object.ObjectID] = &placedObject{Object: object.Object}
	}
	for section, object := range revision.Objects(slices.Concat(r.Groups, r.Standby)) {
		if objects[object.ObjectID] == nil || !isHooks(section) {
			objects[object.ObjectID] = &placedObject{object, section.Mode}
		}
	}
	return objects
}

func addManifests(o *v1.PlanObject, before, after *placedObject, hide func(string) string) error {
	if o.Action == v1.ActionDelete {
		after = nil
	}
	if o.Action == v1.ActionRun {
		before, after = nil, before
	}
	var texts [2]string
	for side, root := range maskBoth(before, after) {
		if root == nil {
			continue
		}
		for _, node := range root.Walk() {
			node.Text, node.Key = hide(node.Text), hide(node.Key)
		}
		text, err := tree.YAML(root)
		if err != nil {
			return err
		}
		texts[side] = string(text)
	}
	o.Before, o.After, o.Lines = texts[0], texts[1], allLines(texts[0], texts[1])
	return nil
}

// allLines is a unified diff with all of its context.
func allLines(before, after string) (lines []string) {
	old := slices.Collect(strings.Lines(before))
	now := slices.Collect(strings.Lines(after))
	write := func(sign string, some []string) {
		for _, line := range some {
			lines = append(lines, sign+strings.TrimSuffix(line, "\n"))
		}
	}
	done := 0
	for _, edit := range lcs.DiffLines(old, now) {
		write(" ", old[done:edit.Start])
		write("-", old[edit.Start:edit.End])
		write("+", now[edit.ReplStart:edit.ReplEnd])
		done = edit.End
	}
	write(" ", old[done:])
	return lines
}

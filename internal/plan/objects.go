package plan

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// Objects is what a plan does to the objects of one cluster.
type Objects struct {
	Cluster string   `json:"cluster"`
	Objects []Object `json:"objects"`
}

// Object is one of them. It has its manifests only if they were asked for.
type Object struct {
	Action revision.Action `json:"action" enum:"create,update,replace,delete"`
	revision.ID
	Note   string   `json:"note,omitempty"`
	Before string   `json:"before,omitempty" doc:"The manifest as YAML, with secrets masked."`
	After  string   `json:"after,omitempty"`
	Lines  []string `json:"lines,omitempty" doc:"All lines of both, each after a space, + or -."`
}

// ObjectQuery asks for the objects that a plan changes in one cluster.
type ObjectQuery struct {
	Cluster string
	// Pattern chooses those to open, as Kind/name or Kind/namespace/name. A * stands for any text. Without it all are only named.
	Pattern string
	// Redact takes more secrets out of a text than the revisions have marked. It may be nil.
	Redact func(string) string
	// Restricted is for a caller who may not read a chart's values or a driver's sections, which can spell out secrets.
	// It leaves out the driver's documents, and masks what any Secret holds wherever else that stands.
	Restricted bool
}

// groupOf returns the group of a cluster, or nil if none of its objects changes.
func (s *Summary) groupOf(cluster string) *Group {
	if i := slices.IndexFunc(s.Groups, func(g Group) bool { return slices.Contains(g.Clusters, cluster) }); i >= 0 {
		return &s.Groups[i]
	}
	return nil
}

// ChangesObjectsOf reports whether the plan changes an object of a cluster.
func (s *Summary) ChangesObjectsOf(cluster string) bool { return s.groupOf(cluster) != nil }

// FirstClusterWith returns the first cluster in which an object that changes is known to match a pattern, or "".
func (s *Summary) FirstClusterWith(pattern string) string {
	matches := matcher(pattern)
	for _, group := range s.Groups {
		for _, change := range group.Changes {
			for _, cluster := range group.Clusters {
				if matches(cmp.Or(change.Elsewhere[cluster], change.ID.String())) {
					return cluster
				}
				if change.Elsewhere == nil {
					break
				}
			}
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
func (p *Plan) OpenOffline(ctx context.Context, query ObjectQuery) (*Objects, error) {
	if !p.ChangesObjectsOf(query.Cluster) {
		return nil, fmt.Errorf("the plan changes no object in cluster %s", problem.Quote(query.Cluster))
	}
	current, next := p.revisions(ctx, query.Cluster)
	if next == nil {
		return nil, fmt.Errorf("render cluster %s: %w", query.Cluster, context.Cause(ctx))
	}
	return p.Open(query, current, next)
}

// Open returns the objects of a cluster that the plan takes from one revision to the next. The first is nil for a new cluster.
func (s *Summary) Open(query ObjectQuery, current, next *revision.Revision) (*Objects, error) {
	current = cmp.Or(current, &revision.Revision{})
	result, matches := &Objects{Cluster: query.Cluster, Objects: []Object{}}, matcher(query.Pattern)
	before, after := manifests(current), manifests(next)
	hide := query.hider(current, next)
	for _, object := range s.objectsOf(query.Cluster, Diff(current, next)) {
		if query.Pattern != "" && !matches(object.ID.String()) {
			continue
		}
		switch manifest := cmp.Or(after[object.ID], before[object.ID]); {
		case query.Pattern == "" || manifest == nil:
		case query.Restricted && manifest.mode == "":
			object.Note = "a driver's document is hidden without the role author or reveal"
		default:
			if err := object.open(before[object.ID], after[object.ID], hide); err != nil {
				return nil, fmt.Errorf("write %s: %w", object.ID, err)
			}
		}
		result.Objects = append(result.Objects, object)
	}
	return result, nil
}

// objectsOf takes the exact names from the cluster's own changes, and the notes from the plan, which knows what an undo withholds.
// Only the plan has the steps that an agent or a driver has reported.
func (s *Summary) objectsOf(cluster string, own []Change) (objects []Object) {
	planned := map[string]Change{}
	group := cmp.Or(s.groupOf(cluster), &Group{})
	for _, change := range group.Changes {
		planned[cmp.Or(change.Elsewhere[cluster], change.ID.String())] = change
	}
	add := func(change Change) {
		if !slices.ContainsFunc(objects, func(o Object) bool { return o.ID == change.ID && o.Action == change.Action }) {
			objects = append(objects, Object{Action: change.Action, ID: change.ID, Note: change.Note})
		}
	}
	for _, change := range own {
		if known, found := planned[change.ID.String()]; found && known.Action == change.Action {
			change.Note = known.Note
		}
		add(change)
	}
	for _, change := range group.Changes {
		if change.Elsewhere == nil {
			add(change)
		}
	}
	return objects
}

// manifests finds a revision's objects. Those of the infrastructure have no mode.
func manifests(r *revision.Revision) map[revision.ID]*placed {
	objects := map[revision.ID]*placed{}
	for _, object := range place(r.Infrastructure) {
		objects[object.ID] = &placed{Object: object.Object}
	}
	for section, object := range revision.Objects(r.Groups) {
		if objects[object.ID] == nil || !isHooks(section) {
			objects[object.ID] = &placed{object, section.Mode}
		}
	}
	return objects
}

func (o *Object) open(before, after *placed, hide func(string) string) error {
	if o.Action == revision.Delete {
		after = nil
	}
	var texts [2]string
	for side, root := range maskBoth(before, after) {
		if root == nil {
			continue
		}
		for _, node := range root.Walk() {
			node.Text, node.Key = hide(node.Text), hide(node.Key)
		}
		text, err := root.YAML()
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
	old, now := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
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

package chart

import (
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// A chart that finds its own Secret takes the password from there, and draws none. Yet that password must stay one that
// can be listed, renewed and rotated. So such a chart also runs as for a first install, which tells its draws and the fields
// that they go to. A rotation writes the new results into those fields of what the chart finds.

// ownObjects are the IDs of the found objects that the chart prints itself.
type ownObjects map[v1.ObjectID]bool

func (r *run) ownFound() ownObjects {
	own := ownObjects{}
	for _, objects := range r.in.Found {
		for _, found := range objects {
			if r.indexOf(found.ObjectID) >= 0 {
				own[found.ObjectID] = true
			}
		}
	}
	return own
}

// indexOf returns that of the printed object which is for a found one, or -1.
func (r *run) indexOf(found v1.ObjectID) int {
	return slices.IndexFunc(r.objects, func(o Object) bool {
		id := o.ID()
		if id.Namespace == "" {
			id.Namespace = r.in.Namespace
		}
		return SameObject(found, id)
	})
}

// printed returns the object for a found one as the cluster would store it, or nil.
func (r *run) printed(found v1.ObjectID) *v1.Node {
	if i := r.indexOf(found); i >= 0 {
		return asStored(r.objects[i].Root)
	}
	return nil
}

// beforeInstalling returns the input for a cluster that lacks some objects yet.
func (in Input) beforeInstalling(own ownObjects) Input {
	in.Facts = in.withObjects(func(object v1.Object) []v1.Object {
		if own[object.ObjectID] {
			return nil
		}
		return []v1.Object{object}
	})
	in.Upgrade = false
	return in
}

// runWithOwnObjects is runWithStableDraws with the draws too that the chart has skipped because it has found their results.
func (c *Chart) runWithOwnObjects(in Input) (_ *run, _ []Draw, drew bool) {
	if in.rotates() && len(in.Found) > 0 {
		var failed *run
		if in, failed = c.rotateFound(in); failed != nil {
			return failed, nil, false
		}
	}
	r, draws := c.runWithStableDraws(in)
	own := r.ownFound()
	if len(own) == 0 || !c.Random || in.Entropy.Make == nil || r.problems != nil {
		return r, draws, len(r.draws) > 0
	}

	first := in.withoutRotating().beforeInstalling(own)
	first.Entropy.Draws = draws
	install, all := c.runWithStableDraws(first)
	if install.problems != nil { // Then none of what it finds can have been drawn.
		return r, draws, len(r.draws) > 0
	}
	for _, d := range all {
		if d.Unused {
			continue
		}
		inUse, replacesCA := install.certificateInUse(d, own, r), install.replacesCA(d, all, own, r)
		i := slices.IndexFunc(draws, func(other Draw) bool { return other.Place == d.Place && other.Turn == d.Turn })
		if i < 0 {
			i, draws = len(draws), append(draws, d)
		} else if draws[i].Unused {
			draws[i] = d
		}
		draws[i].InUse, draws[i].ReplacesCA = inUse, replacesCA
	}
	return r, draws, len(r.draws)+len(install.draws) > 0
}

func (in Input) rotates() bool {
	return in.Unrotated != nil || in.Entropy.Reseeded || len(in.Entropy.Rotate) > 0
}

// rotateFound returns the input with its rotations made in the chart's own objects, or else a run that has failed.
func (c *Chart) rotateFound(in Input) (_ Input, failed *run) {
	own := c.run(in, true).ownFound()
	if len(own) == 0 {
		return in, nil
	}
	install, draws := c.runWithStableDraws(in.beforeInstalling(own))
	if install.problems != nil {
		return in, install
	}

	// The fields to change are those that come out differently without the rotation.
	other := in.beforeInstalling(own)
	other.Entropy.assigned = assign(draws)
	other.Entropy.shifted = in.Entropy.Reseeded
	other.Entropy.shift = map[position]bool{}
	if in.Unrotated != nil {
		other.Values = in.Unrotated
	}
	rotate := in.Entropy.Rotate
	for i, made := range install.calls[:min(len(install.calls), len(draws))] {
		other.Entropy.shift[made.position] = slices.Contains(other.Entropy.Rotate, draws[i].Name)
		rotate = slices.DeleteFunc(slices.Clone(rotate), func(name string) bool { return name == draws[i].Name })
	}
	unrotated := c.run(other, true)
	maps.DeleteFunc(own, func(id v1.ObjectID, _ bool) bool {
		return takeDifferences(nil, install.printed(id), unrotated.printed(id), install.printed(id)) == nil
	})

	// The chart still finds its other objects, so that a new certificate is signed by the CA that is in use.
	asked := in
	in.Entropy.Draws, in.Entropy.Rotate = draws, rotate
	renewed, made := c.runWithStableDraws(in.withoutRotating().beforeInstalling(own))
	if renewed.problems != nil {
		return in, renewed
	}
	if more := renewed.unusedIssuers(made, asked.Entropy); more != nil {
		asked.Entropy.Rotate = slices.Concat(asked.Entropy.Rotate, more)
		return c.rotateFound(asked)
	}
	in.Facts = in.withObjects(func(object v1.Object) []v1.Object {
		if id := object.ObjectID; own[id] {
			object = withFields(object, nil, install.printed(id), unrotated.printed(id), renewed.printed(id))
		}
		return []v1.Object{object}
	})
	return in, nil
}

func (in Input) withoutRotating() Input {
	in.Entropy.Rotate = nil
	return in
}

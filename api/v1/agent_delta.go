package v1

import (
	"encoding/json"
	"fmt"
	"slices"
)

// A delta is a release that lists all of its objects, but has the JSON only of those that differ from its Base.
// So what is pruned never depends on what the agent holds.

// JSONByID returns the JSON that a delta against some groups can leave out. Of two hooks with one ID, the last counts.
func JSONByID(groups []ObjectGroup) map[ObjectID]json.RawMessage {
	objects := map[ObjectID]json.RawMessage{}
	for _, group := range groups {
		for _, object := range group.Objects {
			objects[object.ObjectID] = object.JSON
		}
	}
	return objects
}

// Assemble returns a valid answer to a poll with each of its deltas made whole. It takes the releases that
// the agent holds by add-on, and that of the cluster's template under "". It changes none of them.
func (r *Release) Assemble(held map[string]Release) (*Release, error) {
	whole, err := r.assembleOn(held[""])
	if err != nil {
		return nil, err
	}
	whole.Addons = slices.Clone(r.Addons)
	for i, addon := range whole.Addons {
		if addon.Release == nil {
			continue
		}
		whole.Addons[i].Release, err = addon.Release.assembleOn(held[addon.Name])
		if err != nil {
			return nil, fmt.Errorf("add-on %s: %w", addon.Name, err)
		}
	}
	return whole, nil
}

func (r *Release) assembleOn(base Release) (*Release, error) {
	whole := *r
	if r.Base == "" {
		return &whole, nil
	}
	if base.Revision != r.Base {
		return nil, fmt.Errorf("release %d builds on revision %s, which the agent does not hold", r.Number, r.Base)
	}
	if base.Checksum != base.ComputeChecksum() {
		return nil, fmt.Errorf("release %d builds on revision %s, whose objects do not match their checksum", r.Number, r.Base)
	}

	known := JSONByID(base.Groups)
	whole.Groups = slices.Clone(r.Groups)
	for i, group := range whole.Groups {
		objects := slices.Clone(group.Objects)
		for j, object := range objects {
			if object.JSON != nil {
				continue
			}
			if known[object.ObjectID] == nil {
				return nil, fmt.Errorf("release %d leaves out %s, which revision %s does not have", r.Number, object.ObjectID, r.Base)
			}
			objects[j].JSON = known[object.ObjectID]
		}
		whole.Groups[i].Objects = objects
	}
	whole.Base = ""
	whole.Checksum = whole.ComputeChecksum()
	return &whole, nil
}

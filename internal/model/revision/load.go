package revision

import (
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Load gives the objects of some groups of indexes their JSON, in place. It passes over an object whose reference
// has been set to nil, and asks the source once for all the others.
func Load(groups []v1.ObjectGroup, source Source) error {
	var digests []string
	for _, object := range Objects(groups) {
		if object.JSON != nil {
			digests = append(digests, referenced(object.JSON))
		}
	}
	slices.Sort(digests)
	blobs, err := source(slices.Compact(digests))
	if err != nil {
		return fmt.Errorf("read the objects of revisions: %w", err)
	}

	for _, group := range groups {
		for i, object := range group.Objects {
			if object.JSON == nil {
				continue
			}
			content := blobs[referenced(object.JSON)]
			if content == nil {
				return fmt.Errorf("%s: its revision has lost it", object.ObjectID)
			}
			group.Objects[i].JSON = content
		}
	}
	return nil
}

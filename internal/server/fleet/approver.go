package fleet

import (
	"fmt"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// checkSeparate refuses a caller who counts as one with a plan's author or starter: the same name, a token that
// they made, or their token's maker. Two tokens of one maker are distinct, or an admin could not hand tokens to two people.
func (c *change) checkSeparate(p *v1.Plan) error {
	const rule = "and in workspace %s someone else must approve it"
	started, err := c.StartEntry(p.ID, p.Starter)
	if err != nil {
		return fmt.Errorf("find the start of plan %s: %w", p.ID, err)
	}
	approverMakers, err := makersOf(c.Tx, c.by.Name, store.LogEnd, time.Time{})
	if err != nil {
		return err
	}
	for _, asker := range []struct {
		name  string
		until time.Time
	}{{name: p.Author, until: p.CreatedAt}, {name: p.Starter}} {
		askerMakers, err := makersOf(c.Tx, asker.name, started, asker.until)
		switch {
		case err != nil:
			return err
		case asker.name == c.by.Name:
			return refuse(ErrForbidden, "%s has asked for plan %s, "+rule, asker.name, p.ID, c.Workspace)
		case slices.Contains(approverMakers, asker.name):
			return refuse(ErrForbidden, "the token %s comes from %s, who has asked for plan %s, "+rule, c.by.Name, asker.name, p.ID, c.Workspace)
		case slices.Contains(askerMakers, c.by.Name):
			return refuse(ErrForbidden, "the token %s, which comes from %s, has asked for plan %s, "+rule, asker.name, c.by.Name, p.ID, c.Workspace)
		}
	}
	return nil
}

// makersOf returns who made the token that had a name before an audit entry and at a time, who made theirs, and so on.
// A user has no makers, and neither has the first admin, whom the server only sets up.
func makersOf(tx *store.Tx, name string, before int64, until time.Time) (makers []string, err error) {
	seen := map[int64]bool{}
	for queue := []store.TokenCreation{{ID: before, Actor: name}}; len(queue) > 0; queue = queue[1:] {
		made := queue[0]
		if made.Actor == firstAdmin {
			continue
		}
		creations, err := tx.TokenCreations(made.Actor, made.ID, until)
		if err != nil {
			return nil, fmt.Errorf("find who made the token %s: %w", made.Actor, err)
		}
		for _, creation := range creations {
			if !seen[creation.ID] {
				seen[creation.ID] = true
				makers = append(makers, creation.Actor)
				queue = append(queue, creation)
			}
		}
	}
	return makers, nil
}

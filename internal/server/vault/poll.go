package vault

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/vaultref"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/planner"
	"github.com/slipway-fleet/slipway/internal/server/plans"
)

// Poller raises the plans for values that have changed. The planner itself needs the Service, so this is apart from that.
type Poller struct {
	*Service
	Access  *access.Service
	Planner *planner.Service
	Plans   *plans.Service

	// counts is guarded by the mutex, and is replaced by each poll.
	counts map[v1.VaultState]int
}

// watch is one path of one workspace, during one poll.
type watch struct {
	*secret
	workspace string
	// forbidden tells why the path may not be read, or is nil.
	forbidden error
	// users are by key.
	users map[string][]*unit
}

func (w *watch) reference(key string) string {
	return vaultref.Reference{Path: w.path, Key: key}.String()
}

// behind returns the units that lack a key's latest value.
func (w *watch) behind(key string) []*unit {
	reference := w.reference(key)
	return slices.DeleteFunc(slices.Clone(w.users[key]), func(u *unit) bool { return u.values[reference] == w.Keys[key].Latest })
}

// Poll reads each path that any workspace uses once, and starts plans for the units that lack a value.
// It writes nothing if nothing has changed. Replicas may call it at the same time.
func (p *Poller) Poll(ctx context.Context) error {
	if err := auth.Require(ctx, auth.GlobalAdmin); err != nil {
		return err
	}
	workspaces, failures := p.Access.Workspaces(ctx)
	// All rows are read before Vault is. So an answer that is older than another replica's is never stored over that.
	var watches []*watch
	for _, workspace := range workspaces {
		found, err := p.watches(auth.AsServer(ctx, workspace.Name), workspace.VaultPaths)
		watches = append(watches, found...)
		failures = errors.Join(failures, db.Wrap(err, "workspace %s", workspace.Name))
	}
	reading := p.newReading()
	counts := map[v1.VaultState]int{}
	for _, w := range watches {
		err := p.pollPath(auth.AsServer(ctx, w.workspace), w, reading)
		if !errors.Is(err, errOvertaken) {
			failures = errors.Join(failures, db.Wrap(err, "%s in workspace %s", w.path, w.workspace))
		}
		for key := range w.Keys {
			counts[w.show(key).State]++
		}
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.counts = counts
	return failures
}

// Count returns how many references of all workspaces were in a state at this replica's last poll. It requires no right.
func (p *Poller) Count(state v1.VaultState) int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.counts[state]
}

// watches returns one for each path that the caller's workspace uses, or has used until now.
func (p *Poller) watches(ctx context.Context, allowed []string) ([]*watch, error) {
	secrets, err := db.Query(ctx, p.db, auth.Read, func(tx *db.Tx) (map[string]*secret, error) { return readSecrets(tx, `TRUE`) })
	if err != nil || len(secrets)+len(allowed) == 0 {
		return nil, err
	}
	users, err := p.users(ctx)
	if err != nil {
		return nil, err
	}
	byPath := map[string]map[string][]*unit{}
	for ref, units := range users {
		if byPath[ref.Path] == nil {
			byPath[ref.Path] = map[string][]*unit{}
			secrets[ref.Path] = cmp.Or(secrets[ref.Path], newSecret(ref.Path))
		}
		byPath[ref.Path][ref.Key] = units
	}
	var watches []*watch
	workspace := auth.CallerOf(ctx).Workspace
	for _, path := range slices.Sorted(maps.Keys(secrets)) {
		watches = append(watches, &watch{secret: secrets[path], workspace: workspace, forbidden: p.checkAmong(allowed, workspace, path), users: byPath[path]})
	}
	return watches, nil
}

func (p *Poller) pollPath(ctx context.Context, w *watch, reading *reading) error {
	maps.DeleteFunc(w.Keys, func(key string, _ *keyState) bool { return w.users[key] == nil })
	for key := range w.users {
		value, err := "", w.forbidden
		if err == nil {
			value, err = reading.value(ctx, vaultref.Reference{Path: w.path, Key: key})
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		p.observe(w, key, value, err)
	}
	if err := p.store(ctx, w); err != nil {
		return err
	}
	for _, plan := range w.Plans {
		if plan.Withdrawn != "" && plan.Outcome != claimed {
			if err := p.end(ctx, plan); err != nil {
				return err
			}
		}
	}
	if err := p.store(ctx, w); err != nil {
		return err
	}
	var failures error
	for _, change := range w.changes() {
		failures = errors.Join(failures, p.raise(ctx, w, change))
	}
	if errors.Is(failures, errOvertaken) {
		return errOvertaken
	}
	return errors.Join(failures, p.store(ctx, w))
}

// observe notes the outcome of reading a key.
func (p *Poller) observe(w *watch, key, value string, unread error) {
	state := w.Keys[key]
	if state == nil {
		has := w.users[key][0].values[w.reference(key)]
		state = &keyState{Latest: has, Previous: has}
		w.Keys[key] = state
	}
	if unread != nil {
		if state.Error != unread.Error() {
			p.log.Warn("cannot read Vault; clusters keep their value", "workspace", w.workspace, "reference", w.reference(key), "error", unread)
		}
		state.Error = unread.Error()
		return
	}
	state.Error = ""
	if value != state.Latest {
		state.Previous, state.Latest, state.ChangedAt = state.released(), value, p.db.Now().UTC()
		w.withdraw(key, w.reference(key)+" has changed again in Vault")
	}
}

// store brings what follows from the plans and the units up to date, and writes the row if that differs.
func (p *Poller) store(ctx context.Context, w *watch) error {
	if len(w.Plans) > 0 {
		if err := p.db.Read(ctx, auth.Read, w.refreshPlans); err != nil {
			return err
		}
	}
	w.summarize()
	if !w.edited() {
		return nil
	}
	return p.db.Write(ctx, auth.GlobalAdmin, w.save)
}

func (w *watch) summarize() {
	stillBlocked := map[string]blockedUnit{}
	for key, state := range w.Keys {
		behind := w.behind(key)
		state.Units, state.Behind, state.Obstacle = len(w.users[key]), len(behind), ""
		waiting := 0
		for _, u := range behind {
			blocked, isBlocked := w.Blocked[u.name]
			if !isBlocked {
				waiting++
				continue
			}
			stillBlocked[u.name] = blocked
			state.Obstacle = cmp.Or(state.Obstacle, "cluster "+u.name+": "+blocked.Reason)
		}
		state.OnTrial = isOnTrial(w.plansFor(key), waiting > 0 || state.Behind == state.Units)
	}
	w.Blocked = stillBlocked
}

// isOnTrial reports whether a value has yet to pass its waves, given its plans from the oldest on.
// It is outstanding if a unit waits for it, or none has it.
func isOnTrial(plans []*raisedPlan, outstanding bool) bool {
	passed := map[string]bool{}
	for _, p := range plans {
		switch {
		case passed[p.Addon]: // It only catches up, so its fate does not bring the earlier value back.
		case p.Outcome.isLive() || p.Outcome == stopped && outstanding:
			return true
		case p.Outcome == completed && p.Withdrawn == "" && !p.Partial:
			passed[p.Addon] = true
		}
	}
	return len(passed) == 0 && outstanding
}

package agent

import (
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// releases are all that the server has sent for the cluster.
type releases struct {
	// template's release also carries what holds for the whole cluster, such as a pause.
	template *unit
	addons   map[string]*unit
	moves    []v1.Move
	// addonsVersion is the last that the server sent. It is not stored, so a starting agent hears which add-ons the server knows.
	addonsVersion string
}

func newReleases() releases { return releases{template: &unit{}, addons: map[string]*unit{}} }

// units returns the template, and then the add-ons by name.
func (r *releases) units() []*unit {
	units := []*unit{r.template}
	for _, name := range slices.Sorted(maps.Keys(r.addons)) {
		units = append(units, r.addons[name])
	}
	return units
}

// unit returns an add-on, or for "" the template. It is nil if the agent has none of that name.
func (r *releases) unit(addon string) *unit {
	if addon == "" {
		return r.template
	}
	return r.addons[addon]
}

// ensureUnit is like unit, but adds an add-on that is new.
func (r *releases) ensureUnit(addon string) *unit {
	if r.unit(addon) == nil {
		r.addons[addon] = &unit{addon: addon}
	}
	return r.unit(addon)
}

// declaredDataKinds returns the kinds that any unit declares to hold data.
func (r *releases) declaredDataKinds() (kinds []v1.GroupKind) {
	for _, u := range r.units() {
		for _, kind := range u.release.DataKinds {
			if !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

// sequence grows with each release of any unit.
func (r *releases) sequence() (sum int64) {
	for _, u := range r.units() {
		sum += u.release.Number
	}
	return sum
}

// appliedAddons is as in a poll. It leaves out an add-on whose objects have to be fetched again.
func (r *releases) appliedAddons() string {
	var pairs []string
	for _, u := range r.units() {
		if u.addon != "" && u.hasGroups {
			pairs = append(pairs, u.addon+"="+u.release.Plan)
		}
	}
	return strings.Join(pairs, ",")
}

// held returns the releases whose objects the agent has, by add-on.
func (r *releases) held() map[string]v1.Release {
	held := map[string]v1.Release{}
	for _, u := range r.units() {
		if u.hasGroups {
			held[u.addon] = u.release
		}
	}
	return held
}

// take goes through an answer of the server. It returns the units that have a new release, and whether the moves have changed.
// It refuses all of an answer that is for another cluster.
func (r *releases) take(answer *v1.Release, log *slog.Logger) (accepted []*unit, moved bool) {
	own := r.template.release
	if answer.Succeeds != "" && answer.Succeeds == own.UUID {
		*r = newReleases()
	} else if own.UUID != "" && answer.UUID != own.UUID {
		r.refuseAll(answer, log)
		return nil, false
	}
	r.addonsVersion = answer.AddonsVersion

	if r.template.receive(answer, log) {
		accepted = append(accepted, r.template)
	}
	for _, u := range r.addons {
		u.offered, u.refusal = v1.ReleaseID{}, ""
	}
	for _, addon := range answer.Addons {
		u := r.ensureUnit(addon.Name)
		if addon.Release == nil {
			u.offered = u.release.ReleaseID
		} else if u.receive(addon.Release, log) {
			accepted = append(accepted, u)
		}
	}
	return accepted, r.takeMoves(answer.Moves)
}

func (r *releases) refuseAll(answer *v1.Release, log *slog.Logger) {
	own := r.template.release
	refusal := fmt.Sprintf("the release is for cluster %s (%s), but this is %s (%s)", answer.Cluster, answer.UUID, own.Cluster, own.UUID)
	log.Error("release refused", "reason", refusal)
	for _, u := range r.units() {
		u.offered, u.refusal = v1.ReleaseID{}, refusal
	}
	r.template.offered = answer.ReleaseID
	r.addonsVersion = answer.AddonsVersion
}

// takeMoves reports whether the moves have changed. Moves only fit the releases that they came with,
// so those of a unit that is not in step with the server stay as they are.
func (r *releases) takeMoves(offered []v1.Move) (changed bool) {
	inStep := func(addon string) bool { return r.unit(addon) == nil || r.unit(addon).inStep() }
	var moves []v1.Move
	for _, move := range offered {
		if inStep(move.From) && inStep(move.To) {
			moves = append(moves, move)
		}
	}
	for _, move := range r.moves {
		if !inStep(move.From) || !inStep(move.To) {
			moves = append(moves, move)
		}
	}
	changed = !reflect.DeepEqual(moves, r.moves)
	r.moves = moves
	return changed
}

// catchUp takes over what another copy has heard from the server, and its releases where they are newer.
func (r *releases) catchUp(heard releases, log *slog.Logger) {
	for _, newer := range heard.units() {
		u := r.ensureUnit(newer.addon)
		if newer.release.After(u.release.ReleaseID) || !u.hasGroups {
			u.accept(newer.release, log)
		}
		u.offered, u.refusal = newer.offered, newer.refusal
	}
	r.template.release.Paused = heard.template.release.Paused
	r.addonsVersion = heard.addonsVersion
	r.takeMoves(heard.moves)
}

func restoreReleases(saved *state, log *slog.Logger) releases {
	r := newReleases()
	r.template = restoreUnit("", saved.storedRelease, log)
	for _, addon := range saved.Addons {
		r.addons[addon.Name] = restoreUnit(addon.Name, addon.storedRelease, log)
	}
	for _, move := range saved.Moves {
		r.moves = append(r.moves, v1.Move{From: move.From, To: move.To, Taken: move.Taken, Kept: move.Kept.Release.Groups})
	}
	return r
}

// state returns the part of the agent's state that the releases make up.
func (r *releases) state() state {
	s := state{storedRelease: r.template.stored()}
	for _, u := range r.units()[1:] {
		s.Addons = append(s.Addons, storedAddon{Name: u.addon, storedRelease: u.stored()})
	}
	for _, move := range r.moves {
		kept := v1.Release{Groups: move.Kept}
		kept.Checksum = kept.ComputeChecksum()
		s.Moves = append(s.Moves, storedMove{From: move.From, To: move.To, Taken: move.Taken, Kept: storedRelease{Release: kept}})
	}
	return s
}

package opentofu

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
)

// tofu stores its state at most every 20 seconds, and never while a resource is being created. So after an apply that
// has not ended cleanly, the cloud may have resources that the state lacks. Creating those again needs an approval that
// says so.

// errUnsaved is the error of an apply that has ended without a state that can be trusted.
var errUnsaved = errors.New("the state may lack what it has made")

// unsaved is what may exist without being in the state.
type unsaved struct {
	// ID changes with each loss, so that an approval covers only the one that it has shown.
	ID string `json:"id,omitempty"`
	// Creates maps each address that an apply was to create to the fingerprint of what the state had there before.
	Creates map[string]string `json:"creates,omitempty"`
	// Unknown is true if any resource may be missing: the first release of Slipway did not record what an apply
	// creates.
	Unknown bool `json:"unknown,omitempty"`
}

func (u *unsaved) add(id, address, before string) {
	if u.Creates == nil {
		u.Creates = map[string]string{}
	}
	u.ID = id
	u.Creates[address] = before
}

// recordUnsaved ends an apply whose result is unknown, and records what it may have created.
func (s *stack) recordUnsaved() {
	if s.Creating == nil {
		s.Unsaved.ID = s.Folder
		s.Unsaved.Unknown = true
	}
	for address, before := range s.Creating {
		s.Unsaved.add(s.Folder, address, before)
	}
	s.endApply()
}

func (s *stack) endApply() {
	s.Folder = ""
	s.Lock = nil
	s.Creating = nil
}

// creating returns what a plan makes, in the form of unsaved.Creates. It is never nil.
func (a applier) creating(steps []step) map[string]string {
	creates := map[string]string{}
	instances := instancesIn(a.Machines.State)
	for _, s := range steps {
		if s.Action == v1.ActionCreate || s.Action == v1.ActionReplace {
			creates[s.Subject] = instances[s.Subject].fingerprint
		}
	}
	return creates
}

// loss identifies the events after which the state may lack resources. It is empty if there were none.
func (r *run) loss() string { return r.stack.Unsaved.ID + r.Machines.Restored }

// suspects returns the addresses that were to be made, and for which the state has nothing new.
func (r *run) suspects() (addresses []string) {
	if len(r.stack.Unsaved.Creates) == 0 { // That saves parsing the state.
		return nil
	}
	instances := instancesIn(r.Machines.State)
	for _, address := range slices.Sorted(maps.Keys(r.stack.Unsaved.Creates)) {
		now, has := instances[address]
		if !has || now.fingerprint == r.stack.Unsaved.Creates[address] {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// lossCause says why the state may lack any resource at all, or "".
func (r *run) lossCause() string {
	switch {
	case r.Machines.Restored != "":
		return "the state is from a restored backup"
	case r.stack.Unsaved.Unknown:
		return unsavedCause
	}
	return ""
}

const unsavedCause = "an apply may have made it without storing the state"

// warnOfDuplicates marks each step that may create a duplicate as destructive, and adds a step for each resource that
// may be left unmanaged.
func (pl planner) warnOfDuplicates(p *planned) {
	suspects := pl.suspects()
	for i, s := range p.Allows {
		cause := pl.lossCause()
		if slices.Contains(suspects, s.Subject) {
			cause = unsavedCause
		}
		if cause == "" || s.Action != v1.ActionCreate && s.Action != v1.ActionReplace {
			continue
		}
		suspects = slices.DeleteFunc(suspects, func(address string) bool { return address == s.Subject })
		change := &p.Changes[i]
		change.Note = strings.TrimPrefix(change.Note+"; it may be made twice, as "+cause+"; a first one would stay unmanaged", "; ")
		change.Destructive = true
		p.Allows[i].Destructive = true
		p.Allows[i].Loss = pl.loss()
		p.Settles = true
	}
	for _, address := range suspects {
		change := pl.leftBehind(address).Change
		change.Destructive = true
		change.Fields = []v1.FieldChange{}
		p.add(change, "unsaved "+address, pl.loss())
		p.Settles = true
	}
}

// leftBehind returns the risk that a resource exists in the cloud without being in the state.
func (r *run) leftBehind(address string) provision.Risk {
	return provision.Risk{Key: "unsaved " + r.loss() + " " + address, Change: v1.ObjectChange{
		Action:   v1.ActionAbandon,
		ObjectID: r.idAt(address),
		Note:     unsavedCause + "; if so, it stays in the cloud unmanaged",
	}}
}

// rescue ends an apply. If tofu could not reach the backend, it stores the state that tofu wrote to from, which may be
// nil.
// clean is true if tofu had the time to write its whole state to one of the two. Otherwise rescue returns errUnsaved.
func (a applier) rescue(ctx context.Context, from *folder, clean bool) error {
	if from != nil && from.has(rescuedFile) {
		text, err := from.read(rescuedFile)
		if err == nil {
			_, err = parseState(string(text))
		}
		if err == nil {
			a.Log("", "storing the state that the last apply has left on this server")
			if err := a.save(ctx, func() { a.Machines.State = string(text) }); err != nil {
				return err
			}
			defer func() { _ = from.remove(rescuedFile) }() // It is stored.
		} else {
			a.Log("", "the state that the last apply has left cannot be read, so the stored one stays: %v", err)
			clean = false
		}
	}
	if clean {
		return a.save(ctx, a.stack.endApply)
	}
	if err := a.save(ctx, a.stack.recordUnsaved); err != nil {
		return err
	}
	return errUnsaved
}

// recover cleans up after an apply that outlived its server. Only the holder of the cluster's lease gets here, so any
// state lock is stale.
func (a applier) recover(ctx context.Context) error {
	if a.stack.Folder == "" {
		if a.stack.Lock == nil {
			return nil
		}
		return a.save(ctx, a.stack.endApply)
	}
	return a.Step("unlock the state", func() error {
		name := a.stack.Folder
		left, err := a.Tofu.await(ctx, name)
		if err != nil {
			return err
		}
		clean := false
		if left != nil {
			defer left.close()
			clean = left.has(rescuedFile) && !left.lostWork()
		}
		if err := a.rescue(ctx, left, clean); !errors.Is(err, errUnsaved) {
			return err
		}
		a.Log("", "the last apply has not been seen to end, so the state may lack what it has made")
		if left == nil {
			a.Log("", "if another server ran it, look in its data folder for tofu/runs/%s/%s", name, rescuedFile)
			a.Log("", "take that in with: slipway cluster state %s --push FILE", a.Cluster)
		}
		return nil
	})
}

// exitedCleanly reports whether the folder's last command has exited normally, with success or with an error that it
// reported.
func (f *folder) exitedCleanly() bool { return f.exitCode <= 1 && f.exitCode >= 0 && !f.lostWork() }

// lostWork reports whether the log of the last command shows that it, or a provider, ended in the middle of a call.
func (f *folder) lostWork() bool {
	log, err := f.read(logFile)
	if err != nil {
		return true
	}
	symptoms := []string{
		"Plugin did not respond", "Plugin error", "plugin crashed", "Request cancelled",
		"Two interrupts received", "OPENTOFU CRASH", "Failed to create local state file",
	}
	printed := string(log[min(f.logStart, int64(len(log))):])
	return slices.ContainsFunc(symptoms, func(symptom string) bool { return strings.Contains(printed, symptom) })
}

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

// tofu stores its state at most every 20 seconds, and never while a resource is being made. So after an apply that has not
// ended in good order, the cloud may have resources that the state lacks. Making those again waits for an approval that says so.

// errUnsaved marks an apply that has ended without a state that can be trusted.
var errUnsaved = errors.New("the state may lack what it has made")

// unsaved is what may exist without being in the state.
type unsaved struct {
	// ID changes with each loss, so that an approval covers only the one that it has shown.
	ID string `json:"id,omitempty"`
	// Creates holds the addresses that an apply was to make, each with the fingerprint of what the state had there before.
	Creates map[string]string `json:"creates,omitempty"`
	// Unknown tells that it may be anything: an older release has not noted what its apply was to make.
	Unknown bool `json:"unknown,omitempty"`
}

func (u *unsaved) add(id, address, before string) {
	if u.Creates == nil {
		u.Creates = map[string]string{}
	}
	u.ID, u.Creates[address] = id, before
}

// noteUnsaved gives up on the apply that has not been seen to end.
func (s *stack) noteUnsaved() {
	if s.Creating == nil {
		s.Unsaved.ID, s.Unsaved.Unknown = s.Folder, true
	}
	for address, before := range s.Creating {
		s.Unsaved.add(s.Folder, address, before)
	}
	s.endApply()
}

func (s *stack) endApply() { s.Folder, s.Lock, s.Creating = "", nil, nil }

// creating returns what a plan makes, in the form of unsaved.Creates. It is never nil.
func (r *run) creating(steps []step) map[string]string {
	creates, instances := map[string]string{}, instancesIn(r.Machines.State)
	for _, s := range steps {
		if s.Action == v1.ActionCreate || s.Action == v1.ActionReplace {
			creates[s.Subject] = instances[s.Subject].fingerprint
		}
	}
	return creates
}

// loss names all that the state may have lost. It is empty if nothing.
func (r *run) loss() string { return r.stack.Unsaved.ID + r.Machines.Restored }

// suspects returns the addresses that were to be made, and for which the state has nothing new.
func (r *run) suspects() (addresses []string) {
	if len(r.stack.Unsaved.Creates) == 0 { // That saves parsing the state.
		return nil
	}
	instances := instancesIn(r.Machines.State)
	for _, address := range slices.Sorted(maps.Keys(r.stack.Unsaved.Creates)) {
		if now, has := instances[address]; !has || now.fingerprint == r.stack.Unsaved.Creates[address] {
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

// warnOfDuplicates makes each step of a plan need approval that may make a resource a second time, and adds those that may be left behind.
func (r *run) warnOfDuplicates(p *planned) {
	suspects := r.suspects()
	for i, s := range p.Allows {
		cause := r.lossCause()
		if slices.Contains(suspects, s.Subject) {
			cause = unsavedCause
		}
		if cause == "" || s.Action != v1.ActionCreate && s.Action != v1.ActionReplace {
			continue
		}
		suspects = slices.DeleteFunc(suspects, func(address string) bool { return address == s.Subject })
		change := &p.Changes[i]
		change.Note = strings.TrimPrefix(change.Note+"; it may be made twice, as "+cause+"; a first one would stay unmanaged", "; ")
		change.Destructive, p.Allows[i].Destructive, p.Allows[i].Loss = true, true, r.loss()
		p.Settles = true
	}
	for _, address := range suspects {
		change := r.leftBehind(address).Change
		change.Destructive, change.Fields = true, []v1.FieldChange{}
		p.add(change, "unsaved "+address, r.loss())
		p.Settles = true
	}
}

func (r *run) leftBehind(address string) provision.Risk {
	return provision.Risk{Key: "unsaved " + r.loss() + " " + address, Change: v1.ObjectChange{
		Action: v1.ActionAbandon, ObjectID: r.idAt(address), Note: unsavedCause + "; if so, it stays in the cloud unmanaged",
	}}
}

// rescue stores the state that tofu has written to its folder, which may be nil, if it could not reach the backend.
// Orderly tells that tofu has had the time to store all that it knew, in one place or the other. Otherwise the error may be errUnsaved.
func (r *run) rescue(ctx context.Context, from *folder, orderly bool) error {
	if from != nil && from.has(rescuedFile) {
		text, err := from.read(rescuedFile)
		if err == nil {
			_, err = parseState(string(text))
		}
		if err == nil {
			r.Log("", "storing the state that the last apply has left on this server")
			if err := r.save(ctx, func() { r.Machines.State = string(text) }); err != nil {
				return err
			}
			defer func() { _ = from.remove(rescuedFile) }() // It is stored.
		} else {
			r.Log("", "the state that the last apply has left cannot be read, so the stored one stays: %v", err)
			orderly = false
		}
	}
	if orderly {
		return r.save(ctx, r.stack.endApply)
	}
	if err := r.save(ctx, r.stack.noteUnsaved); err != nil {
		return err
	}
	return errUnsaved
}

// recover sets right what an apply has left that outlived its server. Only the holder of the cluster's lease gets here, so any lock is stale.
func (r *run) recover(ctx context.Context) error {
	if r.stack.Folder == "" {
		if r.stack.Lock == nil {
			return nil
		}
		return r.save(ctx, r.stack.endApply)
	}
	return r.Step("unlock the state", func() error {
		name := r.stack.Folder
		left, err := r.Tofu.await(ctx, name)
		if err != nil {
			return err
		}
		orderly := false
		if left != nil {
			defer left.close()
			orderly = left.has(rescuedFile) && !left.lostWork()
		}
		if err := r.rescue(ctx, left, orderly); !errors.Is(err, errUnsaved) {
			return err
		}
		r.Log("", "the last apply has not been seen to end, so the state may lack what it has made")
		if left == nil {
			r.Log("", "if another server ran it, look in its data folder for tofu/runs/%s/%s", name, rescuedFile)
			r.Log("", "take that in with: slipway cluster state %s --push FILE", r.Cluster)
		}
		return nil
	})
}

// endedInOrder reports whether the folder's last command has ended by itself, with an error that it could report.
func (f *folder) endedInOrder() bool { return f.exitCode <= 1 && f.exitCode >= 0 && !f.lostWork() }

// lostWork reports whether the last command in a folder has said that it, or a provider, ended in the middle of a call.
func (f *folder) lostWork() bool {
	log, err := f.read(logFile)
	if err != nil {
		return true
	}
	signs := []string{
		"Plugin did not respond", "Plugin error", "plugin crashed", "Request cancelled",
		"Two interrupts received", "OPENTOFU CRASH", "Failed to create local state file",
	}
	printed := string(log[min(f.logStart, int64(len(log))):])
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(printed, sign) })
}

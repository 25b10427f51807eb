package agent

import (
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// findHolds works out which leftovers the release may still need, because some of it is not applied yet.
func (p *pruner) findHolds(ctx context.Context) error {
	var pending []*item
	deniedByAdmission := kube.IsAdmissionError(p.saveErr)
	for _, it := range p.items {
		if !it.isPending() {
			continue
		}
		if err := p.readMentions(ctx, it); err != nil {
			return err
		}
		pending = append(pending, it)
		if it.deniedByAdmission && it.result == v1.ResultFailed {
			deniedByAdmission = true
		}
	}
	p.holds = map[*item]string{}
	dependents := p.remainingDependents()
	for _, left := range p.leftovers {
		left.deletion.awaitsAddon = dependents[left.unit] != ""
		if left.deletion.awaitsAddon {
			p.holds[left] = "not deleted until add-on " + dependents[left.unit] + ", which depends on it, is gone"
			continue
		}
		// A webhook or policy that has left the release cannot wait for the writes that it refuses.
		if left.APIGroup != admissionGroup || !deniedByAdmission {
			p.holds[left] = p.reasonToHold(left, pending)
		}
	}
	return nil
}

// reasonToHold returns "" if nothing of the release has to be done before a leftover is deleted.
func (p *pruner) reasonToHold(left *item, pending []*item) string {
	switch {
	case p.saveErr != nil:
		return "not deleted while the agent cannot save its state"
	case left.unit.refusal != "":
		return "not deleted while the server's release is refused"
	}
	for _, it := range pending {
		if mayNeed(it, left) {
			return "not deleted until " + it.ObjectID.String() + " is applied"
		}
	}
	for _, h := range p.hookSections {
		if h.isPre() && !h.done() && left.Leaving.mayBeUsedBy(h.HooksOf) {
			return "not deleted until the hooks of " + h.Name + " have run"
		}
	}
	return ""
}

// mayNeed reports whether an object that is not applied yet makes it unsafe to delete a leftover: its group may
// use the leftover, or its live state mentions that, or it may be the workload or Service that replaces that.
func mayNeed(it, left *item) bool {
	if left.Leaving.mayBeUsedBy(it.group.Group()) {
		return true
	}
	if left.Namespace != "" && it.Namespace != "" && left.Namespace != it.Namespace {
		return false
	}
	servesTraffic := isWorkload(left.ObjectID) || left.Is("", "Service")
	mayReplace := servesTraffic && it.unit == left.unit && it.neverApplied() && it.Is(left.APIGroup, left.Kind)
	return mayReplace || it.mentions[left.Name]
}

// readMentions notes, once, which leftovers' names the live state of an object mentions.
func (p *pruner) readMentions(ctx context.Context, it *item) error {
	if it.mentions != nil || it.UID == "" || it.isApplied() || phase(it.ObjectID) == phaseDefinitions {
		return nil
	}
	if err := p.checkpoint(ctx); err != nil {
		return err
	}
	mentioned, err := p.Cluster.StringsIn(ctx, it.ObjectID)
	it.mentions = map[string]bool{}
	for _, left := range p.leftovers {
		if mentioned[left.Name] || err != nil { // What cannot be read may mention anything.
			it.mentions[left.Name] = true
		}
	}
	return nil
}

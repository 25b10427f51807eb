package rollouts

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// TermsFor chooses a plan's policy. The plan's own documents come before the stored ones. An undo, a plan that a cluster has raised and a
// restore only fix what has been released already, so they follow none. Place settles whether the built-in policy has anything to do.
func TermsFor(tx *db.Tx, intent v1.Intent, own []v1.StoredDocument) (rolloutdb.Terms, error) {
	direct := []string{
		plandb.CauseUndo, plandb.CauseReplacement, plandb.CauseDeletion, plandb.CauseAdoption, plandb.CauseRepair, plandb.CauseDestroy, plandb.CauseRestore,
	}
	if intent.Emergency || slices.Contains(direct, intent.Cause) {
		return rolloutdb.Terms{}, nil
	}
	chosen, err := chosenPolicy(tx, intent, own)
	if err != nil {
		return rolloutdb.Terms{}, err
	}
	ref := v1.DocumentRef{Kind: v1.KindPolicy, Name: cmp.Or(chosen, rollout.DefaultName)}
	doc, _ := plan.FindDocument(ref, own).(*v1.PolicyDocument)
	if doc == nil {
		if doc, err = librarydb.Policy(tx, ref.Name); err != nil {
			return rolloutdb.Terms{}, err
		}
	}
	switch {
	case doc != nil:
		return rolloutdb.Terms{PolicyName: ref.Name, Spec: &doc.Spec}, nil
	case chosen != "":
		return rolloutdb.Terms{}, librarydb.NoDocument(ref)
	}
	return rolloutdb.Terms{PolicyName: rollout.BuiltInName}, nil
}

// chosenPolicy returns the one that a plan asks for, or else its add-on; or "".
func chosenPolicy(tx *db.Tx, intent v1.Intent, own []v1.StoredDocument) (string, error) {
	if intent.Policy != "" || intent.Addon == "" {
		return intent.Policy, nil
	}
	if doc, saves := plan.FindDocument(v1.DocumentRef{Kind: v1.KindAddon, Name: intent.Addon}, own).(*v1.AddonDocument); saves {
		return doc.Spec.Policy, nil
	}
	doc, err := librarydb.Addon(tx, intent.Addon)
	if doc == nil {
		return "", err
	}
	return doc.Spec.Policy, nil
}

// Proposal is a plan whose clusters are to be placed in waves.
type Proposal struct {
	Plan    *plandb.Plan
	Content *plandb.Content
	Terms   rolloutdb.Terms
	// Parts are in name order. Clusters holds those of theirs that exist, by name.
	Parts    []*plandb.Part
	Clusters map[string]*clusterdb.Row
	// Dropped tells why some clusters have left the plan.
	Dropped map[string]string
}

// Placement is the members of a rollout that is about to begin. There are none unless its plan changes a cluster that exists.
type Placement struct {
	// Proposal has the terms as they are settled.
	Proposal
	tx      *db.Tx
	policy  *rollout.Policy
	members map[string]*placed
}

type placed struct {
	rolloutdb.NewMember
	cluster *clusterdb.Row
}

// Place works that out. It may read all of the fleet, so it is not for a transaction that writes.
func Place(tx *db.Tx, proposal Proposal) (*Placement, error) {
	p := &Placement{Proposal: proposal, tx: tx, policy: proposal.Terms.Policy(), members: map[string]*placed{}}
	var changed []*clusterdb.Row
	for _, part := range p.Parts {
		if c := p.Clusters[part.Unit]; c != nil && !part.Creates() {
			p.add(c, v1.StagePending, 0).Revision = part.Revision
			changed = append(changed, c)
		}
	}
	switch {
	case len(changed) == 0 || !p.Terms.InWaves():
		return p, nil
	case p.Terms.PolicyName == rollout.BuiltInName:
		return p, p.placeBuiltIn(changed)
	}
	waves, err := p.wavesOf(changed)
	if err != nil {
		return nil, err
	}
	lastWave := 0
	for name, m := range p.members {
		m.Wave = waves[name]
		lastWave = max(lastWave, m.Wave)
	}
	if err := p.addWitnesses(lastWave); err != nil {
		return nil, err
	}
	return p, p.addAbsent(lastWave)
}

func (p *Placement) add(c *clusterdb.Row, stage v1.RolloutStage, wave int) *placed {
	p.members[c.Name] = &placed{rolloutdb.NewMember{ID: c.ID, Cluster: c.Name, Wave: wave, Stage: stage}, c}
	return p.members[c.Name]
}

// watch adds a cluster that the rollout judges, but does not release.
func (p *Placement) watch(c *clusterdb.Row, wave int) {
	p.add(c, v1.StageReleased, wave).Revision = c.Revision
}

func (p *Placement) labelsOf(clusters []*clusterdb.Row) (map[string]map[string]string, error) {
	ids := make([]string, len(clusters))
	for i, c := range clusters {
		ids[i] = c.ClusterID()
	}
	return clusterdb.Labels(p.tx, ids)
}

// wavesOf places clusters by the labels that they have, not those that they are to get.
func (p *Placement) wavesOf(clusters []*clusterdb.Row) (map[string]int, error) {
	labelsByID, err := p.labelsOf(clusters)
	waves := make(map[string]int, len(clusters))
	for _, c := range clusters {
		waves[c.Name] = p.policy.WaveOf(labelsByID[c.ClusterID()])
	}
	return waves, err
}

// addAbsent keeps a wave from vanishing because its clusters have fallen out of the plan.
// Those that its source could not send count only before its last wave.
func (p *Placement) addAbsent(lastWave int) error {
	absent := map[string]string{}
	maps.Copy(absent, p.Dropped)
	for _, blocked := range p.Plan.Summary.Blocked {
		absent[blocked.Unit()] = "it is blocked"
	}
	reasons := map[string]string{}
	maps.Copy(reasons, p.Content.Behind)
	maps.Copy(reasons, absent)
	clusters, err := clusterdb.Rows(p.tx, slices.Collect(maps.Keys(reasons))...)
	if err != nil {
		return err
	}
	waves, err := p.wavesOf(slices.Collect(maps.Values(clusters)))
	if err != nil {
		return err
	}
	for name, c := range clusters {
		if p.members[name] == nil && (absent[name] != "" || waves[name] < lastWave) {
			p.add(c, v1.StageSkipped, waves[name]).Reason = reasons[name]
		}
	}
	return nil
}

// addWitnesses adds the clusters of earlier waves that have the change already.
// A plan finds nothing to do in such a canary, and would go straight to production.
func (p *Placement) addWitnesses(lastWave int) error {
	if lastWave == 0 {
		return nil
	}
	trials, err := openTrials(p.tx, "", p.Plan.ID)
	if err != nil {
		return err
	}
	unproven := sets.New[string]()
	for name, itsTrials := range trials {
		if slices.ContainsFunc(itsTrials, trial.unproven) {
			unproven.Insert(name)
		}
	}
	candidates, err := p.witnesses(unproven)
	if err != nil {
		return err
	}
	waves, err := p.wavesOf(candidates)
	if err != nil {
		return err
	}
	for _, c := range candidates {
		if waves[c.Name] < lastWave && (unproven.Has(c.Name) || c.Unavailable(p.tx.Now) == "") {
			p.watch(c, waves[c.Name])
		}
	}
	return nil
}

// newVersions returns those that the plan moves clusters to.
func (p *Placement) newVersions() sets.Set[v1.TemplateRef] {
	versions := sets.New[v1.TemplateRef]()
	for _, part := range p.Parts {
		if c := p.Clusters[part.Unit]; c != nil && c.Template != part.Template && part.Template.Name != "" {
			versions.Insert(part.Template)
		}
	}
	return versions
}

// witnesses returns the clusters that the plan does not change, and that may have its change: those on a
// version that it moves others to, and the unproven ones that its files name, that use a catalog which it changes,
// or whose rollout it carries on.
func (p *Placement) witnesses(unproven sets.Set[string]) ([]*clusterdb.Row, error) {
	var found []*clusterdb.Row
	for version := range p.newVersions() {
		clusters, err := clusterdb.RowsOn(p.tx, version)
		if err != nil {
			return nil, err
		}
		found = append(found, clusters...)
	}
	named, err := p.usersOfCatalogs(unproven)
	if err != nil {
		return nil, err
	}
	named = append(named, p.Content.Named...)
	for _, id := range p.Content.Carried {
		members, err := rolloutdb.Members(p.tx, id)
		if err != nil {
			return nil, err
		}
		for _, m := range members {
			named = append(named, m.Cluster)
		}
	}
	named = slices.DeleteFunc(named, func(name string) bool { return !unproven.Has(name) || p.Content.Behind[name] != "" })
	clusters, err := clusterdb.Rows(p.tx, named...)
	if err != nil {
		return nil, err
	}
	created := sets.New(p.Plan.Summary.Created...)
	found = slices.AppendSeq(found, maps.Values(clusters))
	return slices.DeleteFunc(found, func(c *clusterdb.Row) bool { return p.members[c.Name] != nil || created.Has(c.ClusterName()) }), nil
}

// usersOfCatalogs returns those of some clusters that hold a record of a catalog which the plan changes.
func (p *Placement) usersOfCatalogs(clusters sets.Set[string]) (users []string, _ error) {
	if len(p.Plan.Summary.Catalogs) == 0 {
		return nil, nil
	}
	held, err := claims.Held(p.tx, clusters.UnsortedList()...)
	for cluster, itsClaims := range held {
		for _, claim := range itsClaims {
			if claim.Kind == inventory.RecordClaim && slices.Contains(p.Plan.Summary.Catalogs, claim.Scope) {
				users = append(users, cluster)
			}
		}
	}
	return users, err
}

// Members returns them in name order.
func (p *Placement) Members() []rolloutdb.NewMember {
	members := make([]rolloutdb.NewMember, 0, len(p.members))
	for _, name := range slices.Sorted(maps.Keys(p.members)) {
		m := p.members[name]
		m.Unavailable = p.Terms.InWaves() && m.Stage == v1.StagePending && m.cluster.Unavailable(p.tx.Now) != ""
		members = append(members, m.NewMember)
	}
	return members
}

// Describe tells how the members would be released.
func (p *Placement) Describe(o *v1.Outlook) error {
	if len(p.members) == 0 {
		return nil
	}
	waves := p.Terms.Policy().Waves
	waiting, watched := make([][]string, len(waves)), make([][]string, len(waves))
	for _, m := range p.Members() {
		switch m.Stage {
		case v1.StagePending:
			waiting[m.Wave] = append(waiting[m.Wave], m.Cluster)
		case v1.StageReleased:
			watched[m.Wave] = append(watched[m.Wave], m.Cluster)
		default:
			continue
		}
		if !p.members[m.Cluster].cluster.FailingSince.IsZero() {
			o.Failing = append(o.Failing, m.Cluster)
		}
	}
	for i, wave := range waves {
		if watched[i] != nil {
			o.Watched = append(o.Watched, v1.WatchedWave{Name: wave.Name, Clusters: watched[i]})
		}
		if waiting[i] != nil && p.Terms.InWaves() {
			o.Waves = append(o.Waves, showWave(wave, len(waiting[i]), p.tx.Now))
		}
	}
	if p.Terms.PolicyName == rollout.BuiltInName {
		o.Canary = waiting[rollout.CanaryWave]
	}
	var err error
	o.Freeze, err = FreezeFor(p.tx, p.Plan.Intent)
	return err
}

package agent

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/health"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// unit is what is released to the cluster as one piece: its own template, or one add-on.
type unit struct {
	// addon is "" for the template.
	addon string
	// release is the last one accepted. If hasGroups is false, only the server has its objects.
	release    v1.Release
	hasGroups  bool
	acceptedAt time.Time
	grants     grants
	judge      health.Judge
	// discontinued means that no plan has shown what the release drops. It lasts until the inventory has taken note.
	discontinued bool

	// offered is the last release that the server sent, and refusal says why that was not accepted.
	// Nothing is offered of an add-on that the server does not know, as after a restore.
	offered v1.ReleaseID
	refusal string
}

// receive reports whether it has accepted a release. It refuses one that is older than its own.
func (u *unit) receive(release *v1.Release, log *slog.Logger) (accepted bool) {
	u.offered = release.ReleaseID
	u.refusal = ""
	same := release.ReleaseID == u.release.ReleaseID
	switch {
	case same && u.hasGroups:
		return false
	case !same && !release.After(u.release.ReleaseID):
		u.refusal = fmt.Sprintf("the server offers release %d, but the agent has release %d, which stays in force: "+
			"the server has lost data; the next change to this cluster will be accepted, and will prune nothing",
			release.Number, u.release.Number)
		log.Error("release refused", "cluster", v1.UnitName(release.Cluster, u.addon), "reason", u.refusal)
		return false
	}
	log.Info("new release", "cluster", v1.UnitName(release.Cluster, u.addon), "release", release.Number, "revision", shortHash(release.Revision))
	u.accept(*release, log)
	return true
}

// accept makes a release the one to apply.
func (u *unit) accept(release v1.Release, log *slog.Logger) {
	release.Continues = release.Continues || release.ReleaseID == u.release.ReleaseID
	release.RolledBack = rolledBackGroups(&u.release, &release)
	release.AddonsVersion, release.Addons, release.Moves = "", nil, nil

	u.release = release
	u.hasGroups = true
	u.acceptedAt = time.Now().UTC().Truncate(time.Second)
	u.grants = u.grants.next(&release)
	u.discontinued = !release.Continues
	u.compileHealth(log)
}

// rolledBackGroups returns the groups whose change is an undo. The server says that only once,
// and the hooks may not have begun, so a group stays among them until its chart changes again.
func rolledBackGroups(previous, next *v1.Release) []string {
	groups := slices.Clone(next.RolledBack)
	for _, group := range previous.RolledBack {
		if !slices.Contains(groups, group) && revision.SameChart(group, previous.Groups, next.Groups) {
			groups = append(groups, group)
		}
	}
	return groups
}

func (u *unit) compileHealth(log *slog.Logger) {
	judge, err := health.NewJudge(u.release.Health)
	if err != nil {
		log.Error("the release's health rules do not compile; the built-in ones are used instead", "error", err)
	}
	u.judge = judge
}

// inStep reports whether the server has last offered the release that the agent enforces.
func (u *unit) inStep() bool { return u.offered == u.release.ReleaseID }

// checkScope refuses an object outside the namespaces that a release is limited to.
// The server has checked the names, but only the cluster knows whether a custom kind has a namespace at all.
func checkScope(id v1.ObjectID, target kube.Target, namespaces []string) error {
	if !id.IsNamespace() {
		id.Namespace = target.Namespace
	}
	if len(namespaces) == 0 || revision.Within(id, namespaces) {
		return nil
	}
	return fmt.Errorf("it is not in one of the namespaces %v, which the publisher of this version is limited to", namespaces)
}

// groupPrefix sets the names of an add-on's groups apart from those of other units.
func groupPrefix(addon string) string {
	if addon == "" {
		return ""
	}
	return addon + "/"
}

func restoreUnit(addon string, stored storedRelease, log *slog.Logger) *unit {
	u := &unit{
		addon:      addon,
		release:    stored.Release,
		hasGroups:  stored.isWhole(),
		acceptedAt: stored.AcceptedAt,
		grants:     grants{all: stored.Release.Grants, spent: stored.Spent},
	}
	u.compileHealth(log)
	return u
}

func (u *unit) stored() storedRelease {
	return storedRelease{Release: u.release, AcceptedAt: u.acceptedAt, Spent: u.grants.spent}
}

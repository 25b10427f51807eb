package services_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db/dbtest"
	"github.com/slipway-fleet/slipway/internal/server/maintenance"
)

// largeBody prints one object whose field v is "from the file".
func largeBody() string {
	return "{apiVersion: a/v1, kind: W, metadata: {name: w}, v: from the file}\n#" + strings.Repeat("x", v1.MinReferencedFileBytes)
}

func withBody(name, body string) string {
	return fmt.Sprintf(head+`kind: Template, metadata: {name: %s}, spec: {version: 1, groups: [{name: main, body: %s}]}}`, name, body)
}

// byReference returns version 1 of template t, which refers to largeBody.
func byReference() string { return withBody("t", "{sha256: '"+v1.FileDigest(largeBody())+"'}") }

// withLargeFile returns a server whose template "first" has largeBody.
func withLargeFile(t *testing.T) *server {
	s := newServer(t)
	s.apply(withBody("first", fmt.Sprintf("%q", largeBody())))
	return s
}

func (s *server) offersLargeFile() bool {
	asked := v1.FileDigests{SHA256: []string{v1.FileDigest(largeBody()), v1.FileDigest("another")}}
	return fmt.Sprint(must(s.Library.StoredFiles(s.ctx, asked)).SHA256) == fmt.Sprint(asked.SHA256[:1])
}

func TestAReferenceStandsForAFileAfterPruningAndARotationOfTheKey(t *testing.T) {
	s := withLargeFile(t)
	s.pruneAfter(48*time.Hour, time.Hour)
	fresh := seal.NewKey()
	s.keys = fresh + "\n" + s.keys
	s.restart()
	must(s.Maintenance.RotateKey(s.ctx))
	s.keys = fresh
	s.restart()

	if !s.offersLargeFile() {
		t.Error("the file is not offered")
	}
	s.apply(byReference(), cluster("a", ""))
	s.expectReleased("a", "from the file")
	if got := must(s.Library.Template(s.ctx, "t", 1)).Spec.Groups[0].Body.Body; got != largeBody() {
		t.Errorf("the published body is %.80q", got)
	}
}

func TestTheFileOfADeletedVersionIsGoneButAStoredRequestKeepsIt(t *testing.T) {
	s := withLargeFile(t)
	proposed := s.propose(byReference(), cluster("a", ""))
	s.ok(s.Library.DeleteTemplate(s.ctx, "first", 0))
	if s.offersLargeFile() {
		t.Error("the file is still offered")
	}
	s.refused(second(s.try(byReference())), "no template in this workspace has a file")

	again := must(s.Planner.Replan(s.ctx, proposed))
	must(s.Plans.Start(s.ctx, again.ID, v1.StartOptions{}))
	s.expectReleased("a", "from the file")
}

func TestOnlyThoseWhoCanReadAFileCanReferToIt(t *testing.T) {
	s := withLargeFile(t)
	if !s.by("ci", true, v1.RoleAuthor).offersLargeFile() {
		t.Error("the file is not offered to an author's token that can only plan")
	}
	addonAuthor := *s
	addonAuthor.ctx = s.asCaller(auth.Caller{Name: "team", Workspace: auth.DefaultWorkspace, AddonRoles: []auth.AddonRole{
		{Role: v1.RoleAuthor, AddonRole: v1.AddonRole{Addon: "dns"}},
	}})
	for name, caller := range map[string]*server{"an operator": s.by("ops", false, v1.RoleOperator), "an add-on's author": &addonAuthor} {
		if caller.offersLargeFile() {
			t.Errorf("the file is offered to %s", name)
		}
		caller.refused(second(caller.try(byReference())), "may not name a file by its digest")
	}
}

func TestAWorkspaceLearnsNothingOfAnothersFiles(t *testing.T) {
	s := withLargeFile(t)
	must(s.Access.SaveWorkspace(s.ctx, v1.Workspace{Name: "other"}))
	other := *s
	other.ctx = s.asCaller(auth.System("admin", "other"))
	if other.offersLargeFile() {
		t.Error("the file is offered")
	}
	other.refused(second(other.try(byReference())), "no template in this workspace has a file")
}

func TestReferencesCannotMakeARequestLargerThanItsLimit(t *testing.T) {
	s := newServer(t)
	body := "#" + strings.Repeat("x", 512<<10)
	s.apply(withBody("first", fmt.Sprintf("%q", body)))
	many := strings.Repeat("{name: g, body: {sha256: '"+v1.FileDigest(body)+"'}}, ", 512)
	s.refused(second(s.try(strings.Replace(byReference(), "{name: main", many+"{name: main", 1))), "exceed the limit of 256 MiB")
}

func TestAnUpgradeOffersTheFilesOfVersionsThatWerePublishedBefore(t *testing.T) {
	s := withLargeFile(t)
	s.ok(s.DB.Write(s.ctx, auth.GlobalAdmin, dbtest.Exec(`DELETE FROM template_files`)))
	s.ok(s.DB.Write(s.ctx, auth.GlobalAdmin, dbtest.Exec(`INSERT INTO conversions VALUES ('files', 'default', 'first')`)))
	s.ok(maintenance.Upgrade(s.ctx, s.DB))
	if !s.offersLargeFile() {
		t.Error("the file is not offered")
	}
}

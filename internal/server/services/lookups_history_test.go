package services_test

import (
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// onlyIfMissing prints a Secret only while it does not find that.
var onlyIfMissing = `{{ if not (lookup "v1" "Secret" "db" "db") }}
{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {admin: {{ randAlpha 9 | b64enc }} } }{{ end }}` + shown(".Values.v")

// pinned repeats the volume that its claim is bound to.
const pinned = `apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteOnce]
  {{- with dig "spec" "volumeName" "" (lookup "v1" "PersistentVolumeClaim" "db" "data") }}
  volumeName: {{ . }}
  {{- end }}`

func TestAChartThatRepeatsItsBoundVolumeReplacesNoClaim(t *testing.T) {
	l := newLiveCluster(t)
	l.ship(withGroups("t", 2, chartGroup(pinned)), onTemplate(2, ""))
	l.put("PersistentVolumeClaim", "db", "data", map[string]any{"spec": map[string]string{"volumeName": "pv-1"}})
	change := l.check(onTemplate(2, "v: second")).Groups[0].Changes[0]
	l.shows([]any{change.Action, change.Destructive, change.Fields[0].Path}, "[update false /spec/volumeName]")
}

func TestAnAddonThatComesBackNamesNoVolumeThatIsGone(t *testing.T) {
	l := newLiveCluster(t)
	l.put("PersistentVolumeClaim", "db", "data", map[string]any{"spec": map[string]string{"volumeName": "pv-1"}})
	l.ship(withGroups("db", 1, chartGroup(pinned)), addon("db", 1))
	l.shows(l.field("PersistentVolumeClaim", "data", "spec.volumeName"), "pv-1")
	l.carryOut(removal("db"))
	l.ship(addon("db", 1))
	l.shows(l.field("PersistentVolumeClaim", "data", "spec.volumeName"), "")
}

func TestAChartWhoseTakeoverWasUndoneHasItsPasswordsAgain(t *testing.T) {
	l := newLiveCluster(t)
	l.installWithHelm()
	l.carryOut(v1.Change{Undo: l.ship(withGroups("t", 2, chartGroup(database)), onTemplate(2, "")).ID})
	l.shows(len(l.objects), "0")
	l.ship(onTemplate(2, ""))
	l.shows(l.passwords(), "helm-admin|helm-user|helm-given")
}

func TestAPlanThatWaitsKeepsThePasswordsThatAHotfixHasTakenOver(t *testing.T) {
	l := newLiveCluster(t)
	l.installWithHelm()
	waiting := must(l.plan(change(v1.ThenStart, manual(onTemplate(1, "v: second")))))
	hotfix := change(v1.ThenStart, withGroups("t", 2, chartGroup(database)), onTemplate(2, ""))
	hotfix.Emergency, hotfix.Message = true, "a hotfix"
	l.carryOut(hotfix)
	l.approved(waiting)
	l.applyReleases()
	l.shows([]any{l.passwords(), l.shownValue()}, "[helm-admin|helm-user|helm-given second true]")
}

func TestAChartThatMovesKeepsAnObjectThatItPrintsOnlyWhileThatIsMissing(t *testing.T) {
	l := newLiveCluster(t)
	l.ship(withGroups("t", 2, chartGroup(onlyIfMissing)), onTemplate(2, ""))
	password := l.secret("db", "admin")
	p := l.ship(withGroups("db", 1, chartGroup(onlyIfMissing)), addon("db", 1), onTemplate(1, ""))
	l.shows([]any{len(p.Groups), password != "", l.secret("db", "admin") == password}, "[0 true true]")
}

func TestAChartLeavesHelmsSecretAloneOnceTheAgentHasFoundIt(t *testing.T) {
	l := unjoinedCluster(t, withGroups("t", 1, chartGroup(onlyIfMissing)))
	l.join(v1.AgentLevel)
	l.installWithHelm()
	l.ship(onTemplate(1, ""))
	l.shows(l.secret("db", "admin"), "helm-admin")
}

func TestAChartThatExceedsALimitShowsNoSecretOfItsLookups(t *testing.T) {
	l := newLiveCluster(t)
	l.putSecret("token", "token", "hunter2")
	text := `{{ with lookup "v1" "Secret" "db" "token" }}{{ lookup "v1" "ConfigMap" "other" (b64dec .data.token) | len }}{{ repeat 2000000000 "x" }}{{ end }}`
	p := l.check(withGroups("t", 2, chartGroup(text)), onTemplate(2, ""))
	l.mentions(p.Blocked, "limit")
	l.hides(p, "hunter2")
}

func TestAnUndoBringsNoPasswordThatWasNeverInUse(t *testing.T) {
	l := unjoinedCluster(t, withGroups("t", 1, chartGroup(database)))
	l.join(v1.AgentLevel)
	l.installWithHelm()
	l.refused(second(l.undo(l.ship(onTemplate(1, "")).ID)), "its earlier release had not found Secret db/db")
}

func TestAPlanTellsOnceOfAllGroupsWithNoAnswers(t *testing.T) {
	looking := func(name string) string {
		text := `{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `}, data: {found: "{{ len (lookup "v1" "Secret" "db" "db") }}"} }`
		return strings.Replace(chartGroup(text), "name: db", "name: "+name, 1)
	}
	l := unjoinedCluster(t, withGroups("t", 1))
	notes := l.check(withGroups("t", 2, looking("one"), looking("two")), onTemplate(2, "")).Review.Section(v1.SectionNotes).Entries
	l.shows(notes[len(notes)-1].Subject, "in one, two: lookup finds nothing, since no agent has called")
}

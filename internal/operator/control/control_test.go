package control

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	toolscache "k8s.io/client-go/tools/cache"

	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
)

const longAgo = "2020-01-01T00:00:00Z"

func objectWithConditions(t *testing.T) *Object {
	t.Helper()
	o := &Object{}
	err := o.UnmarshalJSON([]byte(`{"kind": "App", "metadata": {"generation": 7}, "status": {"conditions": [
	  {"type": "Ready", "status": "True", "reason": "Old", "message": "old", "observedGeneration": 6, "lastTransitionTime": "` + longAgo + `"},
	  {"type": "Other", "status": "True", "reason": "Theirs", "lastTransitionTime": "` + longAgo + `"}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func TestAConditionKeepsItsTimeAndPlaceWhileItsStatusStays(t *testing.T) {
	t.Parallel()
	o := objectWithConditions(t)
	before := Digest(o.Object)
	got, err := json.Marshal(MergeConditions(o, compose.Condition{Type: "Ready", Status: "True", Reason: "New"}))
	want := `[{"lastTransitionTime":"` + longAgo + `","observedGeneration":7,"reason":"New","status":"True","type":"Ready"},` +
		`{"lastTransitionTime":"` + longAgo + `","reason":"Theirs","status":"True","type":"Other"}]`
	if err != nil || string(got) != want {
		t.Errorf("%v\n got %s\nwant %s", err, got, want)
	}
	if Digest(o.Object) != before {
		t.Error("the object, which may be a cache's, has been changed")
	}
}

func TestAConditionThatIsNewOrHasANewStatusGetsTheCurrentTime(t *testing.T) {
	t.Parallel()
	start := time.Now().Truncate(time.Second)
	for _, name := range []string{"Ready", "Stalled"} {
		condition := &Object{Object: MergeCondition(objectWithConditions(t), compose.Condition{Type: name, Status: "False", Message: "a\nb"})}
		since, err := time.Parse(time.RFC3339, StringField(condition, "lastTransitionTime"))
		if err != nil || since.Before(start) || StringField(condition, "type") != name || StringField(condition, "message") != "a; b" {
			t.Errorf("got %v, %v", condition.Object, err)
		}
	}
}

func TestALongMessageIsCutBetweenCharacters(t *testing.T) {
	t.Parallel()
	got := ShortMessage("x" + strings.Repeat("é", maxMessageBytes))
	if !utf8.ValidString(got) || !strings.HasSuffix(got, "é…") || len(got) > maxMessageBytes+len("…") {
		t.Errorf("got %d bytes: %q", len(got), got)
	}
}

// A controller must hear of the old state too, since an update may move an object from one owner to another.
func TestAWatchReportsBothSidesOfAnUpdateAndAMissedDeletion(t *testing.T) {
	t.Parallel()
	named := func(name string) *Object {
		o := &Object{}
		o.SetName(name)
		return o
	}
	var got []string
	handler := eventHandler(func(o *Object, gone bool) {
		got = append(got, o.GetName())
		if gone {
			got = append(got, "gone")
		}
	})
	handler.OnUpdate(named("old"), named("new"))
	handler.OnDelete(toolscache.DeletedFinalStateUnknown{Obj: named("missed")})
	if want := "old new missed gone"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

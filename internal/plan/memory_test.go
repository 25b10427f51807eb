package plan

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
)

// randomRevision draws from few states of each object, so that changes recur in other contexts.
func randomRevision(random *rand.Rand) *revision.Revision {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	group := v1.ObjectGroup{Name: "main", Mode: v1.GroupMode(pick("sync", "sync", "sync", "report", "once"))}
	add := func(apiGroup, kind, name string, size int, pointer, rest string) {
		object := v1.Object{
			ObjectID: v1.ObjectID{APIGroup: apiGroup, Kind: kind, Name: name},
			JSON: fmt.Appendf(nil, `{"kind":%q,"metadata":{"annotations":{"a":%q},"labels":{"a":"b"},"name":%q},%s}`,
				kind, strings.Repeat("x", size), name, rest),
		}
		switch random.IntN(10) {
		case 0:
			return
		case 1:
			object.Secrets = []string{pointer}
		case 2:
			object.Ignore = []string{pointer}
		}
		group.Objects = append(group.Objects, object)
	}
	for range 2 { // The second gets a number.
		add("apps", "Deployment", "web", largeObject, "/spec/template", fmt.Sprintf(
			`"spec":{"template":{"spec":{"containers":[{"image":%q,"name":"web"}],"hostPID":%s}}}`, pick("web:1", "web:2"), pick("true", "false")))
	}
	add(rbacGroup, "ClusterRole", "reader", smallObject, "/rules",
		fmt.Sprintf(`"rules":[{"apiGroups":[""],"resources":[%q],"verbs":["get"]}]`, pick("pods", "secrets")))
	add(rbacGroup, "ClusterRole", "all", smallObject, "/aggregationRule",
		fmt.Sprintf(`"aggregationRule":{"clusterRoleSelectors":[{"matchLabels":{"a":%q}}]}`, pick("b", "c")))
	add(rbacGroup, "ClusterRoleBinding", "readers", smallObject, "/subjects",
		fmt.Sprintf(`"roleRef":{"kind":"ClusterRole","name":%q},"subjects":[{"kind":"Group","name":%q}]`, pick("reader", "all"), pick("a", "b")))
	return &revision.Revision{Groups: []v1.ObjectGroup{group}}
}

func TestTheCacheChangesNoDiffAndNoRisk(t *testing.T) {
	t.Parallel()
	var (
		cache    updateCache
		grouping Grouping
	)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 1500 {
		current, next := randomRevision(random), randomRevision(random)
		got := changesOf(cache.diff(current, next, upgrade))
		if diff := cmp.Diff(Diff(current, next), got); diff != "" {
			t.Fatalf("cluster %d:\n%s", i, diff)
		}
		grouping.Add(got, &render.Spec{Name: fmt.Sprint("c", i)}, nil) // It writes to the changes.
	}
	if len(cache.latest) == 0 {
		t.Error("nothing was cached")
	}
}

package plan_test

import (
	"slices"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestDeletingWhatStandsForDataWaitsForApproval(t *testing.T) {
	staying := []string{widget("a", "1"), widget("b", "1")}
	for kind, want := range map[string]string{
		"helm.toolkit.fluxcd.io/v2 HelmRelease":                      "Flux then uninstalls the release",
		"argoproj.io/v1alpha1 Application":                           "Argo CD may then delete all that it has applied",
		"apiextensions.crossplane.io/v1 CompositeResourceDefinition": "every object of the kinds that it defines is deleted too",
		"rds.aws.upbound.io/v1beta1 Instance":                        "its controller then destroys what it stands for",
		"postgresql.cnpg.io/v1 Cluster":                              "its controller then destroys what it stands for",
		"example.org/v1 Ledger":                                      "the template declares that its kind holds data",
		"apiextensions.crossplane.io/v1 Composition":                 "",
		"aws.upbound.io/v1beta1 ProviderConfig":                      "",
		"example.org/v1 Widget":                                      "",
	} {
		t.Run(kind, func(t *testing.T) {
			apiVersion, kind, _ := strings.Cut(kind, " ")
			before := group("name: main", append(staying, object(apiVersion, kind, "x", ""))...) + "], dataKinds: [{apiGroup: example.org, kind: Ledger}"
			p := between(t, fleet(t, 1, before, ""), fleet(t, 2, group("name: main", staying...), ""))
			if change := p.Groups[0].Changes[0]; change.Note != want || p.NeedsApproval() != (want != "") {
				t.Errorf("got %+v", change)
			}
		})
	}
}

func TestAPlanSaysWhatBecomesOfAStatefulSetsClaims(t *testing.T) {
	set := func(spec string) string {
		return group("name: main", widget("a", "1"), widget("b", "1"), object("apps/v1", "StatefulSet", "db", "spec: {volumeClaimTemplates: [{metadata: {name: data}}], "+spec+"}"))
	}
	const deletes, shrinks = "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete},", "persistentVolumeClaimRetentionPolicy: {whenScaled: Delete},"
	none := group("name: main", widget("a", "1"), widget("b", "1"))
	for name, test := range map[string]struct{ before, after, want string }{
		"they stay by default":     {set("replicas: 2"), none, "delete! db"},
		"they go with it":          {set(deletes + "replicas: 2"), none, "delete! db delete! data-db-0 delete! data-db-1"},
		"they stay as it shrinks":  {set(deletes + "replicas: 2"), set(deletes + "replicas: 1"), "update db /spec/replicas:2→1"},
		"one goes as it shrinks":   {set(shrinks + "replicas: 2"), set(shrinks + "replicas: 1"), "update db /spec/replicas:2→1 delete! data-db-1"},
		"none goes as it grows":    {set(shrinks + "replicas: 1"), set(shrinks + "replicas: 2"), "update db /spec/replicas:1→2"},
		"one goes as numbers move": {set(shrinks + "ordinals: {start: 0}"), set(shrinks + "ordinals: {start: 1}"), "update db /spec/ordinals/start:0→1 delete! data-db-0"},
	} {
		t.Run(name, func(t *testing.T) {
			p := between(t, fleet(t, 1, test.before, ""), fleet(t, 2, test.after, ""))
			warned := slices.ContainsFunc(p.Notices, func(n v1.PlanNotice) bool { return n.Kind == v1.NoticeIrreversible })
			if got := brief(p); got != test.want || warned != strings.Contains(got, "data-db") {
				t.Errorf("\n got %s %v\nwant %s", got, p.Notices, test.want)
			}
		})
	}
}

func TestIgnoredFields(t *testing.T) {
	secret := func(kind, path string) string {
		return group("name: main", object("v1", "Secret", "s", "type: "+kind)) + "], ignoreFields: [{target: {kind: Secret}, paths: ['" + path + "']}"
	}
	t.Run("force no replacement", func(t *testing.T) {
		p := between(t, fleet(t, 1, secret("a", "/type"), ""), fleet(t, 2, secret("b", "/type"), ""))
		if change := p.Groups[0].Changes[0]; change.Destructive || change.Note != "not carried out for what the template ignores: type" {
			t.Errorf("got %+v", change)
		}
	})
	t.Run("show when they change", func(t *testing.T) {
		p := between(t, fleet(t, 1, secret("a", "/type"), ""), fleet(t, 2, secret("a", "/data/*"), ""))
		if note := p.Groups[0].Changes[0].Note; note != "ignored from now on: /data/*, /stringData/*" {
			t.Errorf("got %s", note)
		}
	})
}

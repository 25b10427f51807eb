package onboard

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAContextGivesAClusterItsName(t *testing.T) {
	for context, want := range map[string]string{
		"oslo-1.example.org": "oslo-1.example.org",
		"arn:aws:eks:eu-north-1:123456789012:cluster/Shop_Prod": "shop-prod",
		"kubernetes-admin@kubernetes":                           "kubernetes",
		"ada@example.org@shop.eu-north-1.eksctl.io":             "shop.eu-north-1.eksctl.io",
		"gke_shop_europe-north1-a_prod":                         "gke-shop-europe-north1-a-prod",
		"default/api-example-org:6443/kube:admin":               "default-api-example-org-6443-kube-admin",
		"Oslo (old).": "oslo-old",
	} {
		if got := clusterName(context); got != want || !valid(got) {
			t.Errorf("%q gives %q, want %q", context, got, want)
		}
	}
}

// kubeconfig writes one whose contexts are given with their clusters: a and b, or one that it lacks.
func kubeconfig(t *testing.T, pairs ...string) string {
	text := "clusters: [{name: a, cluster: {server: 'https://a.invalid'}}, {name: b, cluster: {server: 'https://b.invalid'}}]\ncontexts:\n"
	for i := 0; i < len(pairs); i += 2 {
		text += fmt.Sprintf("- {name: %q, context: {cluster: %s}}\n", pairs[i], pairs[i+1])
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestReadingContexts(t *testing.T) {
	for reason, test := range map[string]struct {
		contexts, wanted []string
		// want has each context's cluster name, or a part of why it has none.
		want []string
	}{
		"two users of one server share a name":      {[]string{"ada@shop", "a", "bob@shop", "a"}, nil, []string{"shop", "shop"}},
		"two servers that would share one get none": {[]string{"ada@shop", "a", "bob@shop", "b"}, nil, []string{"so would context bob@shop", "--context 'bob@shop=NAME'"}},
		"a context of that very name keeps it":      {[]string{"bob@shop", "b", "shop", "a"}, nil, []string{"so would context shop", "shop"}},
		"a chosen name ends a collision":            {[]string{"ada@shop", "a", "bob@shop", "b"}, []string{"ada@shop", "bob@shop=shop-b"}, []string{"shop", "shop-b"}},
		"a context's own name may hold a =":         {[]string{"cn=ada", "a", "cn=bob", "b"}, []string{"cn=ada", "cn=bob=shop"}, []string{"cn-ada", "shop"}},
		"a long name is not cut":                    {[]string{strings.Repeat("a", 64), "a", "日本", "b"}, nil, []string{"gives no name", "gives no name"}},
		"a broken context spoils no other":          {[]string{"old", "gone", "shop", "a"}, nil, []string{`no server for its cluster "gone"`, "shop"}},
	} {
		t.Run(reason, func(t *testing.T) {
			contexts, err := Read(kubeconfig(t, test.contexts...), test.wanted)
			if err != nil || len(contexts) != len(test.want) {
				t.Fatalf("got %d contexts, %v", len(contexts), err)
			}
			for i, c := range contexts {
				if why := cmp.Or(c.broken, c.unnamed); why == nil && c.Cluster != test.want[i] || why != nil && (valid(test.want[i]) || !strings.Contains(why.Error(), test.want[i])) {
					t.Errorf("%s: got %q, %v; want %s", c.Name, c.Cluster, why, test.want[i])
				}
			}
		})
	}
}

func TestAWrongChoiceRefusesTheWholeImport(t *testing.T) {
	_, err := Read(kubeconfig(t, "shop", "a"), []string{"shpo", "shop=Shop"})
	if err == nil || !strings.Contains(err.Error(), `did you mean "shop"`) || !strings.Contains(err.Error(), `"Shop" is not a valid name`) {
		t.Errorf("got %v", err)
	}
	if _, err := Read(kubeconfig(t), nil); err == nil || !strings.Contains(err.Error(), "has no contexts") {
		t.Errorf("got %v", err)
	}
}

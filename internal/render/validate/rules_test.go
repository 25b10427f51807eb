package validate

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
)

func TestNameRulesAgreeWithKubernetes(t *testing.T) {
	t.Parallel()
	rules := map[string][2]rule{
		"label":          {dnsLabel, validation.IsDNS1123Label},
		"subdomain":      {dnsSubdomain, validation.IsDNS1123Subdomain},
		"qualified name": {qualifiedName, validation.IsQualifiedName},
		"label value":    {labelValue, validation.IsValidLabelValue},
		"ConfigMap key":  {configMapKey, validation.IsConfigMapKey},
		"port name":      {portName, validation.IsValidPortName},
	}
	parts := []string{"a", "z", "0", "9", "web", "-", "-", ".", ".", "/", "_", "A", "é", "`", "{", ":", strings.Repeat("x", 14), strings.Repeat("x", 62)}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		name := ""
		for range random.IntN(6) {
			name += parts[random.IntN(len(parts))]
		}
		for kind, pair := range rules {
			if got, want := pair[0](name), pair[1](name); !slices.Equal(got, want) {
				t.Fatalf("%q as a %s: got %q, want %q", name, kind, got, want)
			}
		}
	}
}

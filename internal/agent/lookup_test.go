package agent

import (
	"fmt"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestALookupFindsWhatHelmsDoes(t *testing.T) {
	w := running(t, configMap("released", "1"))
	w.kubectl("create", "secret", "generic", "theirs", "--from-literal=k=v", "--save-config")
	ask := func(lookup v1.Lookup) v1.LookupAnswer {
		return answerLookups(w.Context(), w.config(), []v1.Lookup{lookup}, nil)[0]
	}

	for lookup, want := range map[v1.Lookup]string{
		{APIVersion: "v1", Kind: "ConfigMap", Namespace: w.ns, Name: "released"}:     "[released false]",
		{APIVersion: "v1", Kind: "Secret", Namespace: w.ns}:                          "[theirs true]",
		{APIVersion: "v1", Kind: "Namespace", Namespace: "ignored", Name: "default"}: "[default true]",
		{APIVersion: "v1", Kind: "ConfigMap", Namespace: w.ns, Name: "missing"}:      "[]",
		{APIVersion: "v1", Kind: "ServiceAccount", Name: "default"}:                  "[]",
		{APIVersion: "unserved.example.org/v1", Kind: "Thing", Namespace: w.ns}:      "[]",
		{APIVersion: "v1", Kind: "Secret", Namespace: w.config().ownNamespace()}:     "[]",
	} {
		answer, got := ask(lookup), []any{}
		for _, object := range answer.Objects {
			got = append(got, object.Name, object.Foreign)
			if text := string(object.JSON); strings.Contains(text, "managedFields") || strings.Contains(text, "last-applied") {
				t.Errorf("%v has a copy of its fields: %s", lookup, text)
			}
		}
		if fmt.Sprint(got) != want || answer.Error != "" {
			t.Errorf("%v finds %v (%s), want %s", lookup, got, answer.Error, want)
		}
	}
}

func TestALookupThatFindsTooMuchHasNoAnswer(t *testing.T) {
	w := running(t, configMap("small", "1"))
	for _, name := range []string{"a", "b", "c"} {
		w.create(configMap(name, strings.Repeat("x", 900_000)))
	}
	all := v1.Lookup{APIVersion: "v1", Kind: "ConfigMap", Namespace: w.ns}
	one := v1.Lookup{APIVersion: "v1", Kind: "ConfigMap", Namespace: w.ns, Name: "small"}
	released := map[string]v1.Release{"": {Groups: []v1.ObjectGroup{{Objects: []v1.Object{{ObjectID: one.ID(), Secrets: []string{"/data/v"}}}}}}}

	answers := answerLookups(w.Context(), w.config(), []v1.Lookup{all, one}, released)
	if answers[0].Objects != nil || !strings.Contains(answers[0].Error, "exceeds the limit of 2 MiB") {
		t.Errorf("got %d objects and %q", len(answers[0].Objects), answers[0].Error)
	}
	if got := fmt.Sprint(answers[1].Objects[0].Secrets); got != "[/data/v]" {
		t.Errorf("the next lookup has the secrets %s", got)
	}
}

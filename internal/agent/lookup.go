package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// Limits on the objects of one answer, and of all that the server asks for together.
const maxAnswerBytes, maxAnswersBytes = 2 << 20, 8 << 20

// discoveryLag is how long the API server may take to list the kind of a new CRD.
const discoveryLag = time.Second

var errAnswerTooLarge = fmt.Errorf("the answer exceeds the limit of %d MiB, or all of the cluster's that of %d MiB", maxAnswerBytes>>20, maxAnswersBytes>>20)

// answerLookups reads the live objects that charts ask for. The releases tell which of their fields hold secrets.
func answerLookups(ctx context.Context, config Config, lookups []v1.Lookup, releases map[string]v1.Release) []v1.LookupAnswer {
	config.Cluster.MarkKindsStale()
	secrets := secretFields(releases)
	answers := make([]v1.LookupAnswer, len(lookups))
	bytesLeft := maxAnswersBytes
	for i, lookup := range lookups {
		var objects []v1.LiveObject
		size := 0
		err := config.Cluster.Lookup(ctx, lookup, func(live *unstructured.Unstructured) error {
			object, err := asFound(live)
			if err != nil || object.Is("", "Secret") && object.Namespace == config.ownNamespace() { // Those hold its token and all releases.
				return err
			}
			object.Secrets = secrets[revision.Canonical(object.ObjectID)]
			objects = append(objects, object)
			size += len(object.JSON)
			if size > min(maxAnswerBytes, bytesLeft) {
				return errAnswerTooLarge
			}
			return nil
		})
		answers[i].Lookup = lookup
		if err != nil {
			answers[i].Error = explainLookup(lookup, err)
			continue
		}
		answers[i].Objects = objects
		bytesLeft -= size
	}
	return answers
}

// asFound leaves out the copies of an object's fields that its metadata holds.
func asFound(live *unstructured.Unstructured) (v1.LiveObject, error) {
	kind := live.GroupVersionKind()
	object := v1.LiveObject{Foreign: kube.IsForeign(live)}
	object.ObjectID = v1.ObjectID{APIGroup: kind.Group, Kind: kind.Kind, Namespace: live.GetNamespace(), Name: live.GetName()}
	live.SetManagedFields(nil)
	unstructured.RemoveNestedField(live.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	var err error
	object.JSON, err = json.Marshal(live.Object)
	return object, err
}

func secretFields(releases map[string]v1.Release) map[v1.ObjectID][]string {
	secrets := map[v1.ObjectID][]string{}
	for _, release := range releases {
		for _, object := range revision.Objects(release.Groups) {
			if object.Secrets != nil && !object.Is("", "Secret") { // All of a Secret's data is hidden anyway.
				secrets[revision.Canonical(object.ObjectID)] = object.Secrets
			}
		}
	}
	return secrets
}

// explainLookup gives the same words for the same cause in all clusters, so that a plan tells of it once.
func explainLookup(lookup v1.Lookup, err error) string {
	switch {
	case errors.Is(err, errAnswerTooLarge):
		return fmt.Sprintf("for kind %s %v", lookup.Kind, errAnswerTooLarge)
	case apierrors.IsForbidden(err):
		return "its agent may not read kind " + lookup.Kind
	}
	return fmt.Sprintf("its agent cannot read kind %s: %v", lookup.Kind, err)
}

// readAPIs lists what the cluster serves, if that may have changed. After a change to a CRD it does so once more, a little later.
func (p *pass) readAPIs(ctx context.Context, kindsChanged, resync bool) {
	isDue := !p.nextDiscovery.IsZero() && !p.now.Before(p.nextDiscovery)
	if !kindsChanged && !resync && !isDue {
		return
	}
	p.nextDiscovery = time.Time{}
	if kindsChanged {
		p.nextDiscovery = p.now.Add(discoveryLag)
	}
	apis, err := p.Cluster.APIVersions(p.apis)
	if err == nil {
		p.apis = apis
	} else if ctx.Err() == nil {
		p.Log.Warn("cannot list the cluster's APIs", "error", err)
		p.nextDiscovery = p.now.Add(probeInterval)
	}
}

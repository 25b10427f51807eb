package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Lookup visits the objects that Helm's function of that name finds, and stops at the first error. A kind that is not served has none.
func (c *Client) Lookup(ctx context.Context, lookup v1.Lookup, visit func(*unstructured.Unstructured) error) error {
	version, err := schema.ParseGroupVersion(lookup.APIVersion)
	if err != nil {
		return err
	}
	target, err := c.Locate(lookup.ID(), version.Version)
	if errors.Is(err, ErrUnknownKind) {
		return nil
	}
	if err != nil {
		return err
	}
	if lookup.Namespace == "" && target.Namespace != "" {
		if lookup.Name != "" {
			return nil
		}
		target.Namespace = ""
	}
	if lookup.Name == "" {
		return c.each(ctx, target, visit)
	}
	live, err := c.Get(ctx, target)
	if live == nil || err != nil {
		return err
	}
	return visit(live)
}

// APIVersions lists what the cluster serves as Helm does: each group version, and each kind in it.
// For a group version whose server is down it keeps what an earlier list has, so that an outage changes no chart.
func (c *Client) APIVersions(earlier []string) ([]string, error) {
	_, lists, err := c.discovery.ServerGroupsAndResources()
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, fmt.Errorf("list the cluster's kinds: %w", err)
	}
	served := sets.New[string]()
	for _, list := range lists {
		served.Insert(list.GroupVersion)
		for _, resource := range list.APIResources {
			served.Insert(list.GroupVersion + "/" + resource.Kind)
		}
	}
	for version := range failed {
		served.Insert(version.String())
		served.Insert(slices.DeleteFunc(slices.Clone(earlier), func(api string) bool { return !strings.HasPrefix(api, version.String()+"/") })...)
	}
	return sets.List(served), nil
}

package kube

import (
	"context"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-fleet/slipway/internal/model/health"
)

// StatusKinds finds out whether the objects of a kind get a status. It caches its answers. It is safe for concurrent use.
type StatusKinds struct {
	client            *Client
	mutex             sync.Mutex
	declared, written map[schema.GroupVersionResource]bool
}

// NewStatusKinds returns an empty cache. It sends no request.
func NewStatusKinds(c *Client) *StatusKinds {
	return &StatusKinds{
		client:   c,
		declared: map[schema.GroupVersionResource]bool{},
		written:  map[schema.GroupVersionResource]bool{},
	}
}

// Declared reports whether a CRD defines a target's kind, and gives its status conditions or an observed generation.
func (s *StatusKinds) Declared(ctx context.Context, t Target) (bool, error) {
	return s.cached(ctx, t, s.declared, s.readDeclared)
}

// Written reports whether some object of a target's kind has a status. It reads one page of them.
func (s *StatusKinds) Written(ctx context.Context, t Target) (bool, error) {
	return s.cached(ctx, t, s.written, s.readWritten)
}

func (s *StatusKinds) cached(
	ctx context.Context, t Target, answers map[schema.GroupVersionResource]bool, read func(context.Context, Target) (bool, error),
) (bool, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if answer, ok := answers[t.GroupVersionResource]; ok {
		return answer, nil
	}
	answer, err := read(ctx, t)
	if err != nil {
		return false, err
	}
	answers[t.GroupVersionResource] = answer
	return answer, nil
}

func (s *StatusKinds) readDeclared(ctx context.Context, t Target) (bool, error) {
	definition := CRDs()
	definition.Name = t.GroupResource().String()
	live, err := s.client.Get(ctx, definition)
	if live == nil {
		return false, err
	}
	crd, err := asCRD(live)
	if err != nil {
		return false, err
	}
	for _, version := range crd.Spec.Versions {
		if version.Name != t.Version || version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
			continue
		}
		fields := version.Schema.OpenAPIV3Schema.Properties["status"].Properties
		_, hasConditions := fields["conditions"]
		_, hasGeneration := fields["observedGeneration"]
		return hasConditions || hasGeneration, nil
	}
	return false, nil
}

func (s *StatusKinds) readWritten(ctx context.Context, t Target) (bool, error) {
	page, err := s.client.dynamic.Resource(t.GroupVersionResource).List(ctx, metav1.ListOptions{Limit: pageSize})
	if err != nil {
		return false, fmt.Errorf("list %s: %w", t.GroupResource(), err)
	}
	for i := range page.Items {
		if !health.LacksStatus(&page.Items[i]) {
			return true, nil
		}
	}
	return false, nil
}

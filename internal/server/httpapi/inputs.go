package httpapi

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/fleet"
)

type named struct {
	Name string `path:"name"`
}

type withBody[T any] struct {
	Name string `path:"name"`
	Body *T
}

// body returns the request's body, which may be left out.
func (in *withBody[T]) body() (body T) {
	if in.Body != nil {
		return *in.Body
	}
	return body
}

// listing makes a handler of a use case that lists by label.
func listing[T any](list func(*fleet.Fleet, context.Context, labels.Selector) ([]T, error), name func(T) string) handler[v1.Search, v1.List[T]] {
	return func(ctx context.Context, f *fleet.Fleet, in *v1.Search) (*v1.List[T], error) {
		selector, err := labels.Parse(in.Selector)
		if err != nil {
			return nil, &v1.Error{Status: http.StatusBadRequest, Detail: "invalid selector: " + err.Error()}
		}
		items, err := list(f, ctx, selector)
		if err != nil {
			return nil, err
		}
		return fleet.Paged(in.Page, slices.DeleteFunc(items, func(item T) bool { return !strings.Contains(name(item), strings.ToLower(in.Text)) }))
	}
}

// paging makes a page of what a use case has listed.
func paging[T any](page v1.Page, items []T, err error) (*v1.List[T], error) {
	if err != nil {
		return nil, err
	}
	return fleet.Paged(page, items)
}

// byName makes a handler of a use case that takes a name.
func byName[T any](run func(*fleet.Fleet, context.Context, string) (*T, error)) handler[named, T] {
	return func(ctx context.Context, f *fleet.Fleet, in *named) (*T, error) { return run(f, ctx, in.Name) }
}

// byNameWith is byName for one that takes the body too.
func byNameWith[B, T any](run func(*fleet.Fleet, context.Context, string, B) (*T, error)) handler[withBody[B], T] {
	return func(ctx context.Context, f *fleet.Fleet, in *withBody[B]) (*T, error) {
		return run(f, ctx, in.Name, in.body())
	}
}

// doing is byName for one that returns nothing.
func doing(run func(*fleet.Fleet, context.Context, string) error) handler[named, none] {
	return func(ctx context.Context, f *fleet.Fleet, in *named) (*none, error) { return nil, run(f, ctx, in.Name) }
}

// deleting makes the handler that deletes a policy, a profile or a Secret.
func deleting(kind v1.Kind) handler[named, none] {
	return doing(func(f *fleet.Fleet, ctx context.Context, name string) error {
		return f.DeleteDocument(ctx, v1.DocumentRef{Kind: kind, Name: name})
	})
}

// simply makes a handler of a use case that takes nothing.
func simply[T any](run func(*fleet.Fleet, context.Context) (*T, error)) handler[none, T] {
	return func(ctx context.Context, f *fleet.Fleet, _ *none) (*T, error) { return run(f, ctx) }
}

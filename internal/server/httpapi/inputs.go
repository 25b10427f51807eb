package httpapi

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/library"
	"github.com/slipway-fleet/slipway/internal/server/paging"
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

// listing makes a handler of a method that lists by label.
func listing[T any](list func(context.Context, labels.Selector) ([]T, error), name func(T) string) handler[v1.Search, v1.List[T]] {
	return func(ctx context.Context, in *v1.Search) (*v1.List[T], error) {
		selector, err := paging.ParseSelector(in.Selector)
		if err != nil {
			return nil, err
		}
		items, err := list(ctx, selector)
		return pageOf(in.Page, slices.DeleteFunc(items, func(item T) bool { return !strings.Contains(name(item), strings.ToLower(in.Text)) }), err)
	}
}

// pageOf makes a page of what a service has listed.
func pageOf[T any](page v1.Page, items []T, err error) (*v1.List[T], error) {
	if err != nil {
		return nil, err
	}
	return paging.Slice(page, items)
}

// byName makes a handler of a method that takes a name.
func byName[T any](run func(context.Context, string) (*T, error)) handler[named, T] {
	return func(ctx context.Context, in *named) (*T, error) { return run(ctx, in.Name) }
}

// byNameWith is byName for one that takes the body too.
func byNameWith[B, T any](run func(context.Context, string, B) (*T, error)) handler[withBody[B], T] {
	return func(ctx context.Context, in *withBody[B]) (*T, error) { return run(ctx, in.Name, in.body()) }
}

// doing is byName for one that returns nothing.
func doing(run func(context.Context, string) error) handler[named, none] {
	return func(ctx context.Context, in *named) (*none, error) { return nil, run(ctx, in.Name) }
}

// deleting makes the handler that deletes a catalog, a policy, a profile or a Secret.
func deleting(documents *library.Service, kind v1.Kind) handler[named, none] {
	return doing(func(ctx context.Context, name string) error {
		return documents.Delete(ctx, v1.DocumentRef{Kind: kind, Name: name})
	})
}

// simply makes a handler of a method that takes nothing.
func simply[T any](run func(context.Context) (*T, error)) handler[none, T] {
	return func(ctx context.Context, _ *none) (*T, error) { return run(ctx) }
}

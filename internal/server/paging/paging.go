// Package paging cuts lists into the pages of the API.
package paging

import (
	"cmp"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// defaultLimit is the size of a page of a list that has no end.
const defaultLimit = 200

// BadContinue refuses a continue token that the server has not made.
func BadContinue() error { return refusal.Invalid("continue is not what the page before gave") }

// Bounds reads a page that continues from a number.
func Bounds(page v1.Page) (from, limit int, _ error) {
	from, err := strconv.Atoi(cmp.Or(page.Continue, "0"))
	if err != nil || from < 0 {
		return 0, 0, BadContinue()
	}
	return from, cmp.Or(page.Limit, defaultLimit), nil
}

// ByOffset returns a page of what a function lists from an offset on.
func ByOffset[T any](page v1.Page, list func(offset, limit int) ([]T, error)) (*v1.List[T], error) {
	offset, limit, err := Bounds(page)
	if err != nil {
		return nil, err
	}
	items, err := list(offset, limit+1)
	if err != nil {
		return nil, err
	}
	if len(items) > limit {
		return &v1.List[T]{Items: items[:limit], Continue: strconv.Itoa(offset + limit)}, nil
	}
	return &v1.List[T]{Items: append([]T{}, items...)}, nil
}

// Slice returns a page of a short list, which is all of it unless a limit is given.
func Slice[T any](page v1.Page, all []T) (*v1.List[T], error) {
	page.Limit = cmp.Or(page.Limit, len(all)+1)
	list, err := ByOffset(page, func(offset, _ int) ([]T, error) { return all[min(offset, len(all)):], nil })
	if err != nil {
		return nil, err
	}
	list.Total = len(all)
	return list, nil
}

// ParseSelector reads the label selector of a request.
func ParseSelector(text string) (labels.Selector, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, refusal.Invalid("invalid selector: %v", err)
	}
	return selector, nil
}

package fleet

import (
	"cmp"
	"strconv"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// mostListed is the size of a page of a list that has no end.
const mostListed = 200

func badContinue() error { return refuse(ErrInvalid, "continue is not what the page before gave") }

// bounds reads a page that continues from a number.
func bounds(page v1.Page) (from, limit int, err error) {
	if from, err = strconv.Atoi(cmp.Or(page.Continue, "0")); err != nil || from < 0 {
		return 0, 0, badContinue()
	}
	return from, cmp.Or(page.Limit, mostListed), nil
}

// paged returns a page of what a function lists from an offset on.
func paged[T any](page v1.Page, list func(offset, limit int) ([]T, error)) (*v1.List[T], error) {
	offset, limit, err := bounds(page)
	if err != nil {
		return nil, err
	}
	items, err := list(offset, limit+1)
	if len(items) > limit {
		return &v1.List[T]{Items: items[:limit], Continue: strconv.Itoa(offset + limit)}, err
	}
	return &v1.List[T]{Items: append([]T{}, items...)}, err
}

// Paged returns a page of a short list, which is all of it unless a limit is given.
func Paged[T any](page v1.Page, all []T) (*v1.List[T], error) {
	page.Limit = cmp.Or(page.Limit, len(all)+1)
	list, err := paged(page, func(offset, _ int) ([]T, error) { return all[min(offset, len(all)):], nil })
	if err == nil {
		list.Total = len(all)
	}
	return list, err
}

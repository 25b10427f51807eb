package kube

import (
	"context"
	"errors"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// StringsIn returns every string in a live object outside its metadata and status. The names of what it refers to are among them.
func (c *Client) StringsIn(ctx context.Context, id v1.ObjectID) (map[string]bool, error) {
	t, err := c.Locate(id)
	if errors.Is(err, ErrUnknownKind) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	live, err := c.Get(ctx, t)
	if live == nil {
		return nil, err
	}
	delete(live.Object, "metadata")
	delete(live.Object, "status")
	mentioned := map[string]bool{}
	collectStrings(live.Object, mentioned)
	return mentioned, nil
}

func collectStrings(value any, into map[string]bool) {
	switch value := value.(type) {
	case string:
		into[value] = true
	case []any:
		for _, item := range value {
			collectStrings(item, into)
		}
	case map[string]any:
		for _, item := range value {
			collectStrings(item, into)
		}
	}
}

package client

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// withoutStoredFiles returns a copy of some documents, with a reference in place of each file that the server has.
func (c *Client) withoutStoredFiles(ctx context.Context, documents []v1.LocatedNode) ([]v1.LocatedNode, error) {
	documents = slices.Clone(documents)
	files := map[string][]*v1.Node{}
	for i, doc := range documents {
		if len(v1.LargeTemplateFiles(doc.Content)) == 0 {
			continue
		}
		documents[i].Content = doc.Content.Copy(func(*v1.Node) {})
		for _, file := range v1.LargeTemplateFiles(documents[i].Content) {
			digest := v1.FileDigest(file.Text)
			files[digest] = append(files[digest], file)
		}
	}
	if len(files) == 0 {
		return documents, nil
	}

	asked := v1.FileDigests{SHA256: slices.Sorted(maps.Keys(files))}
	stored, err := fetch[v1.FileDigests](ctx, c, http.MethodPost, "/v1/files/lookup", asked)
	if _, refused := errors.AsType[*v1.Error](err); refused {
		return documents, nil // An older server has no such route. Any other cause refuses the plan too.
	}
	if err != nil {
		return nil, err
	}
	for _, digest := range stored.SHA256 {
		for _, file := range files[digest] {
			*file = *v1.FileReference(digest).Named(file.Key)
		}
	}
	return documents, nil
}

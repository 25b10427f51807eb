package fleet

import (
	"context"
	"encoding/base64"
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// CurrentCA returns the certificates that verify the server. They are public, so it takes no right.
func (f *Fleet) CurrentCA(context.Context) (*v1.CABundle, error) {
	text, err := base64.StdEncoding.DecodeString(f.caBundle())
	if err != nil {
		return nil, fmt.Errorf("read the server's CA bundle: %w", err)
	}
	return &v1.CABundle{PEM: string(text)}, nil
}

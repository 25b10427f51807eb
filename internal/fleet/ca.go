package fleet

import (
	"context"
	"encoding/base64"
	"fmt"

	"github.com/slipway-fleet/slipway/internal/wire"
)

// CurrentCA returns the certificates that verify the server. They are public, so it takes no right.
func (f *Fleet) CurrentCA(context.Context) (*wire.CABundle, error) {
	text, err := base64.StdEncoding.DecodeString(f.caBundle())
	if err != nil {
		return nil, fmt.Errorf("read the server's CA bundle: %w", err)
	}
	return &wire.CABundle{PEM: string(text)}, nil
}

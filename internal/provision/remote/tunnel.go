package remote

import (
	"context"
	"net"
)

// Dial opens a TCP connection from the host.
func (h *Host) Dial(ctx context.Context, address string) (net.Conn, error) {
	return h.client.DialContext(ctx, "tcp", address)
}

package client

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// OwnCAName is the common name of the CA that a server makes for itself.
const OwnCAName = "Slipway"

// OwnCAProtocols returns an ALPN name for each server's own CA in a PEM bundle. A client offers these to say what it
// trusts, and none is ever negotiated. The server that has the CA then shows a certificate from it, so the client does
// not depend on a certificate that someone else renews.
func OwnCAProtocols(bundle []byte) (names []string) {
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err == nil && certificate.IsCA && certificate.Subject.CommonName == OwnCAName {
			names = append(names, fmt.Sprintf("slipway-ca/%x", sha256.Sum256(certificate.Raw)))
		}
	}
	return names
}

// A client that is configured with a CA can learn from the server, over the connection that this CA has verified,
// what verifies it now. So it outlasts the CA's replacement.

// TrustID names the server and the configured CA. What was learned under one ID must not be used under another,
// so that configuring another CA ends all earlier trust. It is empty for a client that learns nothing:
// one that speaks plain HTTP, or relies on the system's roots alone.
func (c *Client) TrustID() string {
	if len(c.ca) == 0 || !strings.HasPrefix(c.base, "https://") {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(slices.Concat([]byte(c.base+"\n"), c.ca)))
}

// HasOwnCA reports whether the configured CA includes one that a server has made for itself.
func (c *Client) HasOwnCA() bool { return len(OwnCAProtocols(c.ca)) > 0 }

// Trust has later requests trust a learned bundle beside the configured CA, in place of any that was learned before.
func (c *Client) Trust(learned []byte) error {
	if !x509.NewCertPool().AppendCertsFromPEM(learned) {
		return errors.New("the server's CA bundle holds no PEM certificate")
	}
	return c.useCA(slices.Concat(c.ca, []byte("\n"), learned))
}

// CurrentCA returns the certificates that verify the server now. It is empty if the server knows of none, or is too old to say.
func (c *Client) CurrentCA(ctx context.Context) ([]byte, error) { return c.currentCA(ctx, "/v1/ca") }

func (c *Client) currentCA(ctx context.Context, path string) ([]byte, error) {
	bundle, err := fetch[v1.CABundle](ctx, c, http.MethodGet, path, nil)
	refusal, ok := errors.AsType[*v1.Error](err)
	if ok && refusal.Status == http.StatusNotFound {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return []byte(bundle.PEM), nil
}

// Package client is the Go client of the API, for the commands and the agent.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Config tells how to reach a server.
type Config struct {
	Server string
	// Workspace may be empty, for the token's own or the default one.
	Workspace string
	// Token is called for each request, so that a token in a file can change.
	Token func() (string, error)
	// CA holds PEM certificates to trust beside the system's.
	CA []byte
	// PlainHTTP allows http:// to a host that is not loopback.
	PlainHTTP bool
}

// Client calls one server. It honours HTTPS_PROXY and NO_PROXY.
type Client struct {
	base, workspace string
	token           func() (string, error)
	// ca is the configured one. Trust replaces http.
	ca   []byte
	http atomic.Pointer[http.Client]
}

// IsLoopback reports whether a host name or address is this machine's own.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// ParseURL reads a server's address.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, fmt.Errorf("%q is not a server's address; write it as https://HOST:PORT", text)
	}
	return u, nil
}

// New checks a configuration. It makes no call.
func New(config Config) (*Client, error) {
	u, err := ParseURL(config.Server)
	if err != nil {
		return nil, err
	}
	if u.Scheme == "http" && !IsLoopback(u.Hostname()) && !config.PlainHTTP {
		return nil, fmt.Errorf("%s would get the token unencrypted; use https, or pass --plain-http", u)
	}
	c := &Client{base: u.String(), workspace: config.Workspace, token: config.Token, ca: config.CA}
	if err := c.useCA(config.CA); err != nil {
		return nil, err
	}
	return c, nil
}

// useCA has later requests trust some certificates beside the system's.
func (c *Client) useCA(ca []byte) error {
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, TLSHandshakeTimeout: 10 * time.Second,
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12},
		HTTP2:           &http.HTTP2Config{SendPingTimeout: 30 * time.Second}, // Finds a connection that a NAT has dropped.
	}
	if len(ca) > 0 {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return fmt.Errorf("read the system's certificates: %w", err)
		}
		if !roots.AppendCertsFromPEM(ca) {
			return errors.New("the CA file holds no PEM certificate")
		}
		transport.TLSClientConfig.RootCAs = roots
		transport.TLSClientConfig.NextProtos = append([]string{"h2", "http/1.1"}, OwnCAProtocols(ca)...)
	}
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if before := c.http.Swap(&http.Client{Transport: transport, CheckRedirect: noRedirect}); before != nil {
		before.CloseIdleConnections()
	}
	return nil
}

// call sends a request and reads its reply, which is nil for a 204. A refusal
// is a problem.List or a *v1.Error.
func call[Out any](ctx context.Context, c *Client, method, path string, body any) (*Out, error) {
	request, err := c.request(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Load().Do(request)
	if err != nil {
		return nil, c.unreachable(err)
	}
	defer func() { _ = response.Body.Close() }() // All that matters has been read.
	switch decoder := json.NewDecoder(response.Body); response.StatusCode {
	case http.StatusNoContent:
		return nil, nil
	case http.StatusOK:
		out := new(Out)
		if err := decoder.Decode(out); err != nil {
			return nil, fmt.Errorf("read the reply of %s: %w", c.base, err)
		}
		return out, nil
	default:
		refusal := &v1.Error{}
		if decoder.Decode(refusal) != nil || refusal.Detail == "" {
			refusal.Detail = c.base + " answers " + response.Status
			if response.StatusCode == http.StatusBadRequest && strings.HasPrefix(c.base, "http://") {
				refusal.Detail += "; if it speaks TLS, use https"
			}
		}
		if refusal.Status = response.StatusCode; len(refusal.Problems) > 0 {
			return nil, refusal.Problems
		}
		return nil, refusal
	}
}

func (c *Client) request(ctx context.Context, method, path string, body any) (*http.Request, error) {
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return nil, err
		}
	}
	token, err := c.token()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, &content)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	if c.workspace != "" {
		request.Header.Set(v1.WorkspaceHeader, c.workspace)
	}
	request.Header.Set("Content-Type", "application/json")
	return request, nil
}

func (c *Client) unreachable(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("reach %s: %w; give its CA with --ca-file or SLIPWAY_CA_FILE", c.base, err)
	}
	return fmt.Errorf("reach %s: %w", c.base, err)
}

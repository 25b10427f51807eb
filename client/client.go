// Package client is the Go client of Slipway's HTTP API. The commands, the agent and the operator use it too.
//
// [New] makes a [Client], whose methods return the calls for one subject, as in Plans().Get.
//
// When the server refuses a request because of mistakes in its documents, the error is a [v1.Problems].
// Any other refusal is a [*v1.Error], which has the HTTP status. Use [errors.As] to get either.
package client

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

// Config tells how to reach a server.
type Config struct {
	Server string
	// Workspace may be empty, for the token's own or the default one.
	Workspace string
	// Token is called for each request, so that a token in a file can change. See StaticToken. Nil means no token.
	Token func() (string, error)
	// CA holds PEM certificates to trust beside the system's.
	CA []byte
	// PlainHTTP allows http:// to a host that is not loopback.
	PlainHTTP bool
	// Transport, if it is set, carries the requests, and decides which servers to trust. Clients may share one.
	Transport http.RoundTripper
}

// StaticToken returns a Config.Token that never changes.
func StaticToken(token string) func() (string, error) {
	return func() (string, error) { return token, nil }
}

// Client calls one server. It is safe for concurrent use, and honours HTTPS_PROXY and NO_PROXY.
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
	if c.token == nil {
		c.token = StaticToken("")
	}
	if config.Transport != nil {
		c.useTransport(config.Transport)
		return c, nil
	}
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
	c.useTransport(transport)
	return nil
}

func (c *Client) useTransport(transport http.RoundTripper) {
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	before := c.http.Swap(&http.Client{Transport: transport, CheckRedirect: noRedirect})
	if before != nil {
		before.CloseIdleConnections()
	}
}

// Package kv reads static secrets from the KV engine of Vault or OpenBao, in both its versions. No error has a secret's value.
package kv

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/slipway-fleet/slipway/client"
)

// requestTimeout bounds how long a plan waits for a Vault that does not answer.
const requestTimeout = 10 * time.Second

// Config says where Vault is, and how to log in. It is all that counts: the variables VAULT_* have no effect.
type Config struct {
	Address, Namespace string
	// CAFile has the PEM certificates that verify Vault, in place of the system's.
	CAFile string
	Login  Login
}

// Client is safe for concurrent use.
type Client struct {
	api    *api.Client
	tokens *tokenSource
	// versions holds, by path, the version of the KV engine that serves it.
	versions sync.Map
}

// New checks the settings. It does not call Vault, so a server starts during an outage too.
func New(config Config) (*Client, error) {
	address, err := url.Parse(config.Address)
	if err != nil || address.Host == "" || address.User != nil || address.Scheme != "https" && address.Scheme != "http" {
		return nil, errors.New("--vault-address must be a URL such as https://vault.example.org:8200")
	}
	if address.Scheme == "http" && !client.IsLoopback(address.Hostname()) {
		return nil, errors.New("--vault-address must be https, unless it is on loopback; passwords would travel in the clear")
	}
	if err := config.Login.check(); err != nil {
		return nil, err
	}
	httpClient, err := newHTTPClient(config.CAFile)
	if err != nil {
		return nil, err
	}
	vault, err := api.NewClient(&api.Config{Address: config.Address, HttpClient: httpClient, Timeout: requestTimeout})
	if err != nil {
		return nil, fmt.Errorf("a variable VAULT_* is invalid; unset it, since Slipway does not use it: %w", err)
	}
	// The library has taken these from the environment.
	vault.ClearToken()
	vault.SetHeaders(http.Header{api.RequestHeaderName: {"true"}})
	vault.SetWrappingLookupFunc(func(_, _ string) string { return "" })
	if config.Namespace != "" {
		vault.SetNamespace(config.Namespace)
	}
	return &Client{api: vault, tokens: &tokenSource{Login: config.Login, api: vault}}, nil
}

func newHTTPClient(caFile string) (*http.Client, error) {
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}, IdleConnTimeout: 90 * time.Second,
	}
	if caFile != "" {
		text, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("read --vault-ca: %w", err)
		}
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("--vault-ca: %s has no PEM certificate", caFile)
		}
	}
	// The library itself follows the one redirect from a standby to the active node.
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: transport, CheckRedirect: noRedirect}, nil
}

// Read returns the secret at a path, which vaultref must have checked.
func (c *Client) Read(ctx context.Context, path string) (Secret, error) {
	token, err := c.tokens.get(ctx)
	if err != nil {
		return nil, err
	}
	secret, err := c.read(ctx, withToken(c.api, token), path)
	if !errors.Is(err, errDenied) || !c.tokens.dropIfInvalid(ctx, token) {
		return secret, err
	}
	if token, err = c.tokens.get(ctx); err != nil {
		return nil, err
	}
	return c.read(ctx, withToken(c.api, token), path)
}

func (c *Client) read(ctx context.Context, vault *api.Logical, path string) (Secret, error) {
	version, err := c.versionAt(ctx, vault, path)
	if err != nil {
		return nil, err
	}
	answer, err := vault.ReadWithContext(ctx, path)
	secret, err := secretIn(answer, version, explain(err))
	if err != nil && !errors.Is(err, ErrUnavailable) { // Another engine may be there now.
		c.versions.Delete(path)
	}
	return secret, err
}

// versionAt refuses a path of any engine but KV before it is read, since reading may make a credential there.
// It asks as Vault's own command does, which requires no right but one to something in that engine.
func (c *Client) versionAt(ctx context.Context, vault *api.Logical, path string) (int, error) {
	known, _ := c.versions.Load(path)
	if version, ok := known.(int); ok {
		return version, nil
	}
	mount, err := vault.ReadWithContext(ctx, "sys/internal/ui/mounts/"+path)
	if err != nil {
		return 0, explain(err)
	}
	if mount == nil {
		return 0, errNotFound
	}
	if engine := mount.Data["type"]; engine != "kv" && engine != "generic" {
		return 0, fmt.Errorf("the path is in an engine of type %v, and Slipway reads only the static secrets of a KV engine", engine)
	}
	version := 1
	if options, _ := mount.Data["options"].(map[string]any); options["version"] == "2" {
		version = 2
	}
	root, _ := mount.Data["path"].(string)
	_, below, _ := strings.Cut("/"+path, "/"+root) // A namespace may come first.
	if version == 2 && !strings.HasPrefix(below, "data/") {
		return 0, fmt.Errorf("%s is a KV engine of version 2, so the path must start with %[1]sdata/", root)
	}
	c.versions.Store(path, version)
	return version, nil
}

func withToken(vault *api.Client, token string) *api.Logical {
	return vault.WithRequestCallbacks(func(request *api.Request) { request.ClientToken = token }).Logical()
}

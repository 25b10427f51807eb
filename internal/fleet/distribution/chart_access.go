package distribution

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/helmpath"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"sigs.k8s.io/yaml"

	"github.com/slipway-fleet/slipway/internal/model/document"
)

// Access is how to reach a repository or a registry. The JSON names are those of Helm's repositories.yaml.
// What it leaves out comes from the user's settings for Helm and Docker.
type Access struct {
	Username string `json:"username"`
	Password string `json:"password"`
	// PassCredentials also sends the credentials to another host that a repository's index names.
	PassCredentials bool `json:"pass_credentials_all"`

	CAFile     string `json:"caFile"`
	CertFile   string `json:"certFile"`
	KeyFile    string `json:"keyFile"`
	SkipVerify bool   `json:"insecure_skip_tls_verify"`
	// PlainHTTP reaches a registry without TLS.
	PlainHTTP bool `json:"-"`
	// FromDocument tells that a file asks for that, and not the user. Whoever wrote it must not get the user's login.
	FromDocument bool `json:"-"`

	// confinement is set on a server.
	confinement *Confinement
}

// or fills in what a leaves out.
func (a Access) or(other Access) Access {
	if !a.hasCredentials() {
		a.Username, a.Password = other.Username, other.Password
		a.PassCredentials = a.PassCredentials || other.PassCredentials
	}
	if a.CertFile == "" {
		a.CertFile, a.KeyFile = other.CertFile, other.KeyFile
	}
	a.CAFile = cmp.Or(a.CAFile, other.CAFile)
	a.SkipVerify = a.SkipVerify || other.SkipVerify
	return a
}

func (a Access) hasCredentials() bool { return a.Username != "" || a.Password != "" }

// maxBytes bounds an index or a chart.
func (a Access) maxBytes() int64 {
	if a.confinement != nil {
		return maxConfinedBytes
	}
	return maxBytes
}

func accessIn(address *url.URL) Access {
	password, _ := address.User.Password()
	return Access{Username: address.User.Username(), Password: password}
}

// transport has the TLS settings, and takes proxies from the environment.
func (a Access) transport() (*http.Transport, error) {
	config := &tls.Config{InsecureSkipVerify: a.SkipVerify}
	if a.CAFile != "" {
		authorities, err := os.ReadFile(a.CAFile)
		if err != nil {
			return nil, fmt.Errorf("read the CA: %w", err)
		}
		config.RootCAs, err = x509.SystemCertPool() // An index may name archives on public hosts.
		if err != nil {
			config.RootCAs = x509.NewCertPool()
		}
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no certificate in PEM", a.CAFile)
		}
	}
	if a.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(a.CertFile, a.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("read the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config
	transport.ResponseHeaderTimeout = 2 * time.Minute
	if a.confinement != nil {
		a.confinement.restrict(transport)
	}
	return transport, nil
}

// helmRepository is what helm repo add has saved.
type helmRepository struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	Access
}

// HelmRepositories returns the URLs of the repositories that helm repo add has saved, by their names.
func HelmRepositories() (map[string]string, error) {
	urls := map[string]string{}
	_, err := findHelmRepository(func(h helmRepository) bool {
		urls[h.Name] = h.URL
		return false
	})
	return urls, err
}

// findHelmRepository returns the first of the user's repositories that matches, or nil.
func findHelmRepository(matches func(helmRepository) bool) (*helmRepository, error) {
	path := cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml"))
	saved, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read Helm's repositories: %w", err)
	}
	var file struct {
		Repositories []helmRepository `json:"repositories"`
	}
	text, problems := document.Text(path, saved)
	if problems != nil || yaml.Unmarshal(text, &file) != nil { // The library's error may quote a password.
		return nil, fmt.Errorf("%s is not a list of Helm repositories; check it with helm repo list", path)
	}
	i := slices.IndexFunc(file.Repositories, matches)
	if i < 0 {
		return nil, nil
	}
	return &file.Repositories[i], nil
}

// registryConfigs returns the files of helm registry login, docker login and podman login, in the order that they count.
func registryConfigs() []string {
	home, _ := os.UserHomeDir() // Without one, the paths below it are left out.
	under := func(dir string, names ...string) string {
		if dir == "" {
			return ""
		}
		return filepath.Join(dir, filepath.Join(names...))
	}
	paths := []string{
		cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), helmpath.ConfigPath("registry", "config.json")),
		under(cmp.Or(os.Getenv("DOCKER_CONFIG"), under(home, ".docker")), "config.json"),
		cmp.Or(os.Getenv("REGISTRY_AUTH_FILE"), under(os.Getenv("XDG_RUNTIME_DIR"), "containers", "auth.json")),
		under(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), under(home, ".config")), "containers", "auth.json"),
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// savedCredential returns the first credential for a registry, which may come from a credential helper.
// If there is none, the error tells which files could not be used.
func savedCredential(ctx context.Context, host string) (auth.Credential, error) {
	var failures []error
	for _, path := range registryConfigs() {
		credential, err := credentialIn(ctx, path, host)
		if err == nil && credential != auth.EmptyCredential {
			return credential, nil
		}
		missing, isMissing := errors.AsType[*exec.Error](err)
		switch {
		case isMissing:
			failures = append(failures, fmt.Errorf("%s names the credential helper %s, which is not installed", path, missing.Name))
		case err != nil: // The library's error may quote the credential.
			failures = append(failures, fmt.Errorf("%s is invalid, or its credential helper failed", path))
		}
	}
	return auth.EmptyCredential, errors.Join(failures...)
}

func credentialIn(ctx context.Context, path, host string) (auth.Credential, error) {
	store, err := credentials.NewStore(path, credentials.StoreOptions{})
	if err != nil {
		return auth.EmptyCredential, err
	}
	return credentials.Credential(store)(ctx, host)
}

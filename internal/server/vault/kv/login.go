package kv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/vault/api"
)

// ServiceAccountToken is where a pod has its token.
const ServiceAccountToken = "/var/run/secrets/kubernetes.io/serviceaccount/token"

// Login has one of TokenFile, RoleID and KubernetesRole. Files are read anew each time that they are needed.
type Login struct {
	TokenFile string
	// RoleID and SecretID are for AppRole.
	RoleID, SecretID string
	// KubernetesRole is for the Kubernetes method, with the token of a service account in KubernetesTokenFile.
	KubernetesRole, KubernetesTokenFile string
	// Mount is the path of the method, if that is not its usual one.
	Mount string
}

func (l Login) check() error {
	methods := 0
	for _, setting := range []string{l.TokenFile, l.RoleID, l.KubernetesRole} {
		methods += min(len(setting), 1)
	}
	if methods != 1 {
		return errors.New("--vault-address needs exactly one of --vault-token-file, --vault-role-id and --vault-kubernetes-role")
	}
	if l.RoleID != "" && l.SecretID == "" {
		return errors.New("--vault-role-id needs the secret ID in $SLIPWAY_VAULT_SECRET_ID")
	}
	return nil
}

// tokenSource logs in when it has no token, and again before that expires.
type tokenSource struct {
	Login
	api *api.Client

	mutex sync.Mutex
	token string
	// replaceAt is zero for a token that does not expire.
	replaceAt time.Time
}

func (s *tokenSource) get(ctx context.Context) (string, error) {
	if s.TokenFile != "" {
		return readToken(s.TokenFile)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.token != "" && (s.replaceAt.IsZero() || time.Now().Before(s.replaceAt)) {
		return s.token, nil
	}
	granted, err := s.logIn(ctx)
	if err != nil {
		return "", err
	}
	s.token, s.replaceAt = granted.ClientToken, time.Time{}
	if granted.LeaseDuration > 0 {
		s.replaceAt = time.Now().Add(time.Duration(granted.LeaseDuration) * time.Second * 2 / 3)
	}
	return s.token, nil
}

func (s *tokenSource) logIn(ctx context.Context) (*api.SecretAuth, error) {
	method, credentials := "approle", map[string]any{"role_id": s.RoleID, "secret_id": s.SecretID}
	if s.KubernetesRole != "" {
		jwt, err := readToken(cmp.Or(s.KubernetesTokenFile, ServiceAccountToken))
		if err != nil {
			return nil, err
		}
		method, credentials = "kubernetes", map[string]any{"role": s.KubernetesRole, "jwt": jwt}
	}
	path := "auth/" + cmp.Or(s.Mount, method) + "/login"
	answer, err := s.api.Logical().WriteWithContext(ctx, path, credentials)
	err = explain(err)
	switch {
	case errors.Is(err, ErrUnavailable):
		return nil, err
	case err != nil || answer == nil || answer.Auth == nil:
		return nil, fmt.Errorf("%w: it refuses the server's login at %s", ErrUnavailable, path)
	}
	return answer.Auth, nil
}

// dropIfInvalid tells a token that has been revoked from one that lacks a right, and reports whether another login may help.
func (s *tokenSource) dropIfInvalid(ctx context.Context, token string) bool {
	if s.TokenFile != "" {
		return false
	}
	_, err := withToken(s.api, token).ReadWithContext(ctx, "auth/token/lookup-self")
	if !errors.Is(explain(err), errDenied) {
		return false
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.token == token {
		s.token = ""
	}
	return true
}

func readToken(file string) (string, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("%w: read the server's token: %w", ErrUnavailable, err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF"))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%w: %s must hold the server's token as ASCII text, and nothing else", ErrUnavailable, file)
	}
	return token, nil
}

package distribution

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
)

const maxRedirects = 10

var errTooManyRedirects = ownErrorf("it exceeds the limit of %d redirects", maxRedirects)

// site is a web server with charts, and the user's access to it.
type site struct {
	// base has no user, but may have a token in its query.
	base      *url.URL
	access    Access
	transport *http.Transport
}

// newSite completes the access from the address, and then from the first of the user's Helm repositories whose public URL matches.
func newSite(address *url.URL, access Access, matches func(added string) bool) (*site, error) {
	base := *address
	base.User = nil
	if access.confinement != nil {
		access = access.confinement.access(address, access.PlainHTTP).or(accessIn(address))
		transport, err := access.transport()
		return &site{&base, access, transport}, err
	}
	access = access.or(accessIn(address))
	added, err := findHelmRepository(func(h helmRepository) bool {
		saved, err := ParseRepository(h.URL)
		return err == nil && matches(PublicURL(saved))
	})
	if err != nil {
		return nil, err
	}
	if added != nil {
		saved, _ := ParseRepository(added.URL) // It has matched.
		access = access.or(added.Access.or(accessIn(saved)))
		base.RawQuery = cmp.Or(base.RawQuery, saved.RawQuery)
	}
	transport, err := access.transport()
	if err != nil {
		return nil, err
	}
	return &site{&base, access, transport}, nil
}

// get sends the credentials only to the site's own scheme, host and port, also after a redirect.
func (s *site) get(ctx context.Context, address *url.URL, header http.Header) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, fmt.Errorf("%s is not a valid address", PublicURL(address))
	}
	maps.Copy(request.Header, header)
	request.Header.Set("User-Agent", "slipway")
	s.authorize(request, s.access.PassCredentials)
	client := http.Client{Transport: s.transport, CheckRedirect: s.redirect}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("get %s: %w", PublicURL(address), failed.Err)
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }() // It was only read.

	answer := fmt.Sprintf("%s answers %s", PublicURL(address), response.Status)
	switch {
	case response.StatusCode == http.StatusOK:
		return readAtMost(response.Body, s.access.maxBytes())
	case s.access.confinement != nil:
		return nil, siteRefusal(response)
	case response.StatusCode != http.StatusUnauthorized && response.StatusCode != http.StatusForbidden:
		return nil, errors.New(answer)
	case response.Request.Header.Get("Authorization") != "":
		return nil, fmt.Errorf("%s with your credentials; check them", answer)
	case s.access.hasCredentials():
		return nil, fmt.Errorf("%s; that host gets your credentials only with --pass-credentials of helm repo add", answer)
	}
	return nil, fmt.Errorf("%s; check the address, or sign in with helm repo add and --username", answer)
}

func (s *site) redirect(request *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return errTooManyRedirects
	}
	request.Header.Del("Referer") // It would have the query.
	request.Header.Del("Authorization")
	s.authorize(request, s.access.PassCredentials && request.URL.Scheme == via[0].URL.Scheme && request.URL.Host == via[0].URL.Host)
	return nil
}

func (s *site) authorize(request *http.Request, anyHost bool) {
	isOwn := request.URL.Host == s.base.Host && (request.URL.Scheme == s.base.Scheme || request.URL.Scheme == "https")
	if s.access.hasCredentials() && (isOwn || anyHost) {
		request.SetBasicAuth(s.access.Username, s.access.Password)
	}
}

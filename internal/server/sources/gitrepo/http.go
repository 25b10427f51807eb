package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const connectTimeout = 30 * time.Second

// httpConnection speaks Git's smart HTTP protocol.
type httpConnection struct {
	// base has no user.
	base               url.URL
	username, password string
	client             http.Client
	// body is that of the last answer.
	body io.Closer
}

func (r Remote) newHTTP(address *url.URL) *httpConnection {
	c := &httpConnection{base: *address, username: cmp.Or(r.Username, address.User.Username()), password: r.Password, body: http.NoBody}
	c.base.User = nil
	c.client.CheckRedirect = checkRedirect
	c.client.Transport = &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
	}
	return c
}

// checkRedirect follows a repository that has been renamed, but not to another origin.
func checkRedirect(request *http.Request, via []*http.Request) error {
	const maxRedirects = 5
	to, from := request.URL, via[0].URL
	if origin(to) != origin(from) {
		return fmt.Errorf("it redirects to %s://%s, which is not followed; if the repository has moved, change the URL", to.Scheme, to.Host)
	}
	if len(via) > maxRedirects {
		return fmt.Errorf("it exceeds the limit of %d redirects", maxRedirects)
	}
	return nil
}

func origin(address *url.URL) string {
	port := cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])
	return address.Scheme + "://" + net.JoinHostPort(strings.ToLower(address.Hostname()), port)
}

func (c *httpConnection) advertisement(ctx context.Context) (io.Reader, error) {
	address := c.base.JoinPath("info/refs")
	address.RawQuery = "service=git-upload-pack"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	return c.send(request, "application/x-git-upload-pack-advertisement")
}

func (c *httpConnection) uploadPack(ctx context.Context, body []byte) (io.Reader, error) {
	const result = "application/x-git-upload-pack-result"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base.JoinPath("git-upload-pack").String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-git-upload-pack-request")
	request.Header.Set("Accept", result)
	return c.send(request, result)
}

func (c *httpConnection) send(request *http.Request, contentType string) (io.Reader, error) {
	_ = c.body.Close() // It was only read.

	request.Header.Set("User-Agent", "git/slipway") // Some hosts tell Git from a browser by this prefix.
	signedIn := c.username != "" || c.password != ""
	if signedIn {
		request.SetBasicAuth(cmp.Or(c.username, "git"), c.password)
	}
	response, err := c.client.Do(request) //nolint:bodyclose // The next request or close does.
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err
	}
	if err != nil {
		return nil, err
	}
	c.body = response.Body
	if response.StatusCode != http.StatusOK {
		return nil, refusal(response.StatusCode, signedIn)
	}
	if !strings.HasPrefix(response.Header.Get("Content-Type"), contentType) {
		return nil, errors.New("the answer is not that of a Git repository; use the URL that git clone takes")
	}
	if moved, ok := strings.CutSuffix(response.Request.URL.Path, "/info/refs"); ok {
		c.base.Path, c.base.RawPath = moved, ""
	}
	return response.Body, nil
}

func refusal(status int, signedIn bool) error {
	answer := fmt.Sprintf("the server answers %d %s", status, http.StatusText(status))
	switch {
	case status != http.StatusUnauthorized && status != http.StatusForbidden && status != http.StatusNotFound:
		return errors.New(answer)
	case signedIn:
		return fmt.Errorf("%s; check the URL, and that the password is valid and may read the repository", answer)
	}
	return fmt.Errorf("%s; check the URL, or give a password if the repository is private", answer)
}

func (c *httpConnection) close() string {
	_ = c.body.Close() // It was only read.
	c.client.CloseIdleConnections()
	return ""
}

package distribution

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"oras.land/oras-go/v2/registry/remote/errcode"
)

// maxConfinedBytes bounds an index or an archive that a server downloads.
const maxConfinedBytes = 64 << 20

// Confinement is how a server fetches charts from addresses that it does not trust. It uses no file, variable or proxy
// of its own, does not connect to what only its own host can reach, and quotes no answer in an error.
type Confinement struct {
	Logins        []Login
	AllowLoopback bool
}

// Login opens the repositories at or below a URL.
type Login struct {
	Repo, Username, Password string
}

// loginFor returns the login with the longest URL that an address is at or below. It may have no credentials.
func (c *Confinement) loginFor(address *url.URL) (found Login) {
	if strings.Contains(address.Path, "..") { // A web server may take that for another folder.
		return found
	}
	path, longest := "/"+strings.Trim(address.Path, "/")+"/", -1
	for _, login := range c.Logins {
		repo, err := ParseRepository(login.Repo)
		if err != nil || repo.Scheme != address.Scheme || !strings.EqualFold(repo.Host, address.Host) {
			continue
		}
		if strings.HasPrefix(path, repo.Path+"/") && len(repo.Path) > longest {
			found, longest = login, len(repo.Path)
		}
	}
	return found
}

// access returns all that a request for an address gets. A registry without TLS gets only a login whose URL says http.
func (c *Confinement) access(address *url.URL, plainHTTP bool) Access {
	matched := *address
	if address.Scheme == "oci" && plainHTTP && !isLoopback(address.Host) {
		matched.Scheme = "http"
	}
	login := c.loginFor(&matched)
	return Access{Username: login.Username, Password: login.Password, PlainHTTP: plainHTTP, confinement: c}
}

// restrict checks each address at the moment of connecting, so neither a redirect nor DNS can lead around the check.
func (c *Confinement) restrict(transport *http.Transport) {
	dialer := net.Dialer{Timeout: 30 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		parsed, err := netip.ParseAddrPort(address)
		if err != nil {
			return fmt.Errorf("read the address: %w", err)
		}
		return c.checkAddress(parsed.Addr())
	}}
	transport.Proxy = nil
	transport.DialContext = dialer.DialContext
}

func (c *Confinement) checkAddress(address netip.Addr) error {
	address = address.Unmap().WithZone("")
	if netip.MustParsePrefix("64:ff9b::/96").Contains(address) { // NAT64 leads to the IPv4 address at its end.
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	// These clouds have their metadata outside the link-local ranges: AWS and Google over IPv6, and Alibaba.
	isMetadata := slices.Contains([]string{"fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254", "100.100.100.200"}, address.String())
	switch {
	case address.IsLoopback() && c.AllowLoopback:
		return nil
	case address.IsLoopback():
		return ownError("the server fetches no chart from a loopback address")
	case !address.IsGlobalUnicast() || isMetadata || netip.MustParsePrefix("0.0.0.0/8").Contains(address):
		return ownError("the server fetches no chart from a link-local, unspecified, multicast or metadata address")
	}
	return nil
}

// ownError is a message that quotes nothing from an answer.
type ownError string

func (e ownError) Error() string { return string(e) }

func ownErrorf(format string, args ...any) error { return ownError(fmt.Sprintf(format, args...)) }

// withoutAnswer returns as much of an error as is known to quote nothing from an answer.
// The address may be that of any service in the server's network.
func withoutAnswer(err error) error {
	if own, ok := errors.AsType[ownError](err); ok {
		return own
	}
	if answer, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return fmt.Errorf("the registry answers %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the server does not trust the host's certificate")
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("the host's name cannot be resolved")
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("the connection failed: %w", failed.Err)
	}
	return errors.New("the answer is not the pinned chart; run slipway chart pull for the details")
}

// siteRefusal is the error for a status other than 200.
func siteRefusal(response *http.Response) error {
	answer := fmt.Sprintf("the repository answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	if response.StatusCode != http.StatusUnauthorized && response.StatusCode != http.StatusForbidden {
		return ownError(answer)
	}
	return ownErrorf("%s; %s", answer, loginAdvice(response.Request.Header.Get("Authorization") != ""))
}

func loginAdvice(signedIn bool) string {
	if signedIn {
		return "check the chart's name, and its login in the source's chartLogins"
	}
	return "check the chart's name, or add a login for its repo to the source's chartLogins"
}

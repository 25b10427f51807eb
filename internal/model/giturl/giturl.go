// Package giturl reads the URLs of Git remotes.
package giturl

import (
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// scpLike matches [USER@]HOST:PATH. A host has two letters or more, which a drive has not.
var scpLike = regexp.MustCompile(`^(?:([\w.+-]+)@)?(\w[\w.-]+|\[[0-9a-fA-F:.]+\]):([^:\\@][^\\@]*)$`)

var errNotURL = errors.New("the URL must be like https://git.example.org/team/fleet.git, " +
	"ssh://git@git.example.org/team/fleet.git or git@git.example.org:team/fleet.git; the server reads no local path")

// Parse refuses a URL that the server may not fetch from, with an error that does not quote it.
// It gives an scp-like URL the scheme ssh. Its path may then be relative.
func Parse(text string) (*url.URL, error) {
	address, err := split(text)
	if err != nil {
		return nil, err
	}
	_, hasPassword := address.User.Password()
	switch {
	case !slices.Contains([]string{"https", "http", "ssh"}, address.Scheme) || address.Hostname() == "":
		return nil, errNotURL
	case hasPassword:
		return nil, errors.New("the URL must not hold a password; give that as password")
	case strings.Trim(address.Path, "/") == "" || strings.HasPrefix(address.Path, "-") || strings.ContainsFunc(address.Path, unicode.IsControl):
		return nil, errNotURL
	case strings.ContainsAny(text, "?#"):
		return nil, errors.New("the URL must have no ? and no #; give a branch as ref, and a token as password")
	case address.Scheme == "http" && !IsLoopback(address):
		return nil, errors.New("http is allowed only on loopback; use https or ssh")
	}
	return address, nil
}

// IsLoopback reports whether a URL names this machine.
func IsLoopback(address *url.URL) bool {
	ip, err := netip.ParseAddr(address.Hostname())
	return address.Hostname() == "localhost" || err == nil && ip.IsLoopback()
}

func split(text string) (*url.URL, error) {
	if strings.Contains(text, "://") {
		address, err := url.Parse(text)
		if err != nil {
			return nil, errNotURL
		}
		return address, nil
	}
	match := scpLike.FindStringSubmatch(text)
	if match == nil || slices.Contains([]string{"file", "http", "https", "ssh"}, strings.ToLower(match[2])) {
		return nil, errNotURL
	}
	return &url.URL{Scheme: "ssh", User: url.User(match[1]), Host: match[2], Path: match[3]}, nil
}

// WebPage returns where a forge has the page of a repository, or "" for an invalid URL.
func WebPage(remoteURL string) string {
	address, err := Parse(remoteURL)
	if err != nil {
		return ""
	}
	page := url.URL{Scheme: address.Scheme, Host: address.Host, Path: "/" + strings.TrimSuffix(strings.Trim(address.Path, "/"), ".git")}
	if address.Scheme == "ssh" {
		page.Scheme = "https"
		page.Host = strings.TrimSuffix(address.Host, ":"+address.Port())
	}
	return page.String()
}

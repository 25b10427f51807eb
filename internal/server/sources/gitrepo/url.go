package gitrepo

import (
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// scpLike matches [USER@]HOST:PATH. A host has two letters or more, which a drive has not.
var scpLike = regexp.MustCompile(`^(?:([\w.+-]+)@)?(\w[\w.-]+|\[[0-9a-fA-F:.]+\]):([^:\\@][^\\@]*)$`)

var errNotURL = errors.New("the URL must be like https://git.example.org/team/fleet.git, " +
	"ssh://git@git.example.org/team/fleet.git or git@git.example.org:team/fleet.git")

// CheckURL tells whether a repository may be fetched from a URL, and whether that is by SSH. The error does not quote the URL.
func CheckURL(text string) (isSSH bool, err error) {
	address, err := parseURL(text)
	return err == nil && address.Scheme == "ssh", err
}

// parseURL gives an scp-like URL the scheme ssh. Its path may then be relative.
func parseURL(text string) (*url.URL, error) {
	address, err := splitURL(text)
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
	case address.Scheme == "http" && address.Hostname() != "localhost" && !net.ParseIP(address.Hostname()).IsLoopback():
		return nil, errors.New("http is allowed only on loopback; use https or ssh")
	}
	return address, nil
}

func splitURL(text string) (*url.URL, error) {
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

// WebURL returns where a forge has the page of a repository, or "" for an invalid URL.
func WebURL(remoteURL string) string {
	address, err := parseURL(remoteURL)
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

package giturl_test

import (
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/internal/model/giturl"
)

func TestOnlyRemoteURLsAreTaken(t *testing.T) {
	t.Parallel()
	const page = "https://git.example.org/team/fleet"
	for url, want := range map[string]string{
		page + ".git": page, "https://user@git.example.org/team/fleet/": page, "ssh://git@git.example.org:2222/team/fleet.git": page,
		"git@git.example.org:team/fleet.git": page, "git.example.org:/team/fleet": page, "git@[2001:db8::1]:a": "https://[2001:db8::1]/a",
		"http://127.0.0.1:3000/a/b.git": "http://127.0.0.1:3000/a/b", "http://localhost/a": "http://localhost/a",
	} {
		address, err := giturl.Parse(url)
		if got := giturl.WebPage(url); got != want || err != nil || (address.Scheme == "ssh") == strings.HasPrefix(url, "http") {
			t.Errorf("%s: %s, %v, %v", url, got, address, err)
		}
	}
	for _, url := range []string{
		"", "/srv/fleet", "../fleet", "./a:b", "C:/fleet", "file:///srv/fleet", "file:/srv/fleet", "git://git.example.org/a", "ext::sh -c a",
		"http://git.example.org/a", "http://127.0.0.1.example.org/a", "https://git.example.org", "https:/git.example.org/a", "git.example.org:--help",
		"https://ci:hunter2@git.example.org/a", "https://ci:hunter2/x@git.example.org/a", "ci:hunter2@git.example.org:a", page + "?token=hunter2",
	} {
		if _, err := giturl.Parse(url); err == nil || strings.Contains(err.Error(), "hunter2") || giturl.WebPage(url) != "" {
			t.Errorf("%s: %v", url, err)
		}
	}
}

package distribution

import (
	"net/netip"
	"net/url"
	"testing"
)

func TestAServerRefusesTheAddressesOfItsOwnHostAndLink(t *testing.T) {
	t.Parallel()
	type allowed struct{ always, withLoopback bool }
	for want, addresses := range map[allowed][]string{
		{true, true}:  {"192.0.2.1", "10.0.0.1", "2001:db8::1", "fd12::1", "64:ff9b::192.0.2.1"},
		{false, true}: {"127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1"},
		{false, false}: {
			"169.254.169.254", "::ffff:169.254.169.254", "64:ff9b::169.254.169.254", "fe80::1%eth0", "0.0.0.0", "0.1.2.3", "::", "::ffff:0.0.0.0",
			"224.0.0.1", "fd00:ec2::254", "100.100.100.200",
		},
	} {
		for _, text := range addresses {
			address := netip.MustParseAddr(text)
			got := allowed{new(Confinement).checkAddress(address) == nil, (&Confinement{AllowLoopback: true}).checkAddress(address) == nil}
			if got != want {
				t.Errorf("%s: got %+v, want %+v", text, got, want)
			}
		}
	}
}

func TestARegistryWithoutTLSGetsOnlyALoginThatSaysHTTP(t *testing.T) {
	t.Parallel()
	c := Confinement{Logins: []Login{{Repo: "oci://a.example.org", Username: "a"}, {Repo: "http://b.example.org", Username: "b"}}}
	for host, want := range map[string]string{"a.example.org": "", "b.example.org": "b", "b.example.org:81": ""} {
		if got := c.access(&url.URL{Scheme: "oci", Host: host, Path: "/shop"}, true).Username; got != want {
			t.Errorf("%s gets the login %q", host, got)
		}
	}
}

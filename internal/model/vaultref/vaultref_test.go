package vaultref_test

import (
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/internal/model/vaultref"
)

func TestAReferenceIsAPathAndAKey(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]vaultref.Reference{
		"secret/data/shop#token":    {Path: "secret/data/shop", Key: "token"},
		"kv/shop.eu/db_1#tls.key":   {Path: "kv/shop.eu/db_1", Key: "tls.key"},
		"kv/büro#API key/for tests": {Path: "kv/büro", Key: "API key/for tests"},
	} {
		got, err := vaultref.Parse(text)
		if err != nil || got != want || got.String() != text {
			t.Errorf("%q gives %+v and %v", text, got, err)
		}
	}
}

func TestAPathThatCouldBeReadAsAnotherIsRefused(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"", "secret/data/shop", "secret/data/shop#", "#token", "secret#token", "/secret/shop#a", "secret/shop/#a", "secret//shop#a",
		"secret/shop/../bank#a", "secret/./shop#a", "secret/shop/%2e%2e/bank#a", "secret/shop?version=1#a", `secret/shop\..\bank#a`,
		"secret/shop;x#a", "secret/*#a", "secret/+/a#a", "secret/shop #a", "secret/shop\n#a", "secret/shop#a#b", "secret/shop#a\n",
		"secret/\xff#a", "secret/shop#\xff", "https://vault.example.org/v1/secret/shop#a", "secret/" + strings.Repeat("a", vaultref.MaxLength) + "#a",
	} {
		if got, err := vaultref.Parse(text); err == nil {
			t.Errorf("%q is read as %+v", text, got)
		}
	}
}

func TestPathsAreAllowedAtTheirBoundaries(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]bool{
		"secret/data/shop": true, "secret/data/shop/db": true, "secret/data/shop2": false, "secret/data": false, "secret/data/Shop": false,
	} {
		if vaultref.Allows([]string{"kv", "secret/data/shop"}, path) != want {
			t.Errorf("%s: want %v", path, want)
		}
		if vaultref.Allows(nil, path) {
			t.Errorf("%s is allowed by default", path)
		}
	}
}

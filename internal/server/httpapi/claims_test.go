package httpapi_test

import (
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
)

type claims = map[string]any

// claimant is a user with any claims. Without userinfo, that endpoint fails.
type claimant struct{ token, userinfo claims }

func (claimant) ID() string { return "1" }

func (c claimant) Userinfo([]string) ([]byte, error) {
	if c.userinfo == nil {
		return nil, errors.New("out of order")
	}
	all := claims{"sub": c.ID()}
	maps.Copy(all, c.userinfo)
	return json.Marshal(all)
}

func (c claimant) Claims(_ []string, base *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	all := jwt.MapClaims{}
	err := json.Unmarshal(must(json.Marshal(base)), &all)
	maps.Copy(all, c.token)
	return all, err
}

func TestAnAddressNamesAUserOnlyIfTheProviderVouchesForIt(t *testing.T) {
	t.Parallel()
	s, provider := withProvider(t)
	s.expect(204, "POST", "/v1/members", `{"kind": "user", "subject": "kim@example.org", "role": "viewer"}`)
	s.expect(204, "POST", "/v1/members", `{"kind": "group", "subject": "ops", "role": "operator"}`)
	const kim, alone, inOps, flag = "kim@example.org", `"roles":["viewer"]`, `"roles":["operator","viewer"]`, "--oidc-name-claim"
	verified, whole := claims{"email": kim, "email_verified": true}, claims{"email": kim, "email_verified": true, "groups": []string{"ops"}}
	sources := claims{"src1": claims{"endpoint": provider.Issuer() + "/groups"}}
	for name, c := range map[string]struct {
		token, userinfo claims
		want            string
	}{
		"nothing vouches":              {claims{"email": kim}, claims{"email": kim}, flag},
		"nothing vouches in userinfo":  {claims{}, claims{"email": kim}, flag},
		"the ID token denies":          {claims{"email": kim, "email_verified": false}, verified, flag},
		"another address is verified":  {claims{"email": kim}, claims{"email": "eve@example.org", "email_verified": true}, flag},
		"no address is verified":       {claims{"email_verified": true}, claims{"email": kim}, flag},
		"a letter that lowers to k":    {claims{"email": "\u212Aim@example.org", "email_verified": true}, claims{}, "another user's"},
		"verified as text":             {claims{"email": kim, "email_verified": "true"}, claims{}, alone},
		"Entra ID vouches":             {claims{"email": kim, "xms_edov": true}, claims{}, alone},
		"Entra ID denies":              {claims{"email": kim, "xms_edov": false}, claims{}, flag},
		"Entra ID has too many groups": {claims{"email": kim, "xms_edov": true, "_claim_names": claims{"groups": "src1"}, "_claim_sources": sources}, claims{}, "too many"},
		"Entra ID only hints at them":  {claims{"email": kim, "xms_edov": true, "hasgroups": true}, claims{}, "too many"},
		"Okta's thin ID token":         {claims{"email": kim}, whole, inOps},
		"all is in userinfo":           {claims{}, whole, inOps},
		"the groups are in userinfo":   {verified, claims{"groups": "ops"}, inOps},
		"userinfo is someone else's":   {claims{}, claims{"sub": "2", "email": kim, "email_verified": true}, "another user"},
		"userinfo fails, and must not": {claims{"email": kim}, nil, "userinfo"},
		"userinfo fails, and may":      {verified, nil, alone},
	} {
		provider.QueueUser(claimant{c.token, c.userinfo})
		b := browser("", nil)
		_, refusal := do(b, s.request("GET", "/auth/login", "", ""))
		status, got := do(b, s.request("GET", "/v1/me", "", ""))
		if status != 200 {
			got = refusal
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %.300s, want %s", name, got, c.want)
		}
	}
}

package httpapi

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/slipway-fleet/slipway/internal/model/problem"
)

const emailClaim = "email"

// claims is what an ID token or the userinfo endpoint says of a user.
type claims map[string]any

func (c claims) text(name string) string {
	text, _ := c[name].(string)
	return text
}

// list reads a claim that has one text or several.
func (c claims) list(name string) (texts []string) {
	items, isList := c[name].([]any)
	if !isList {
		items = []any{c[name]}
	}
	for _, item := range items {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// emailVerified tells whether these claims vouch for their own address, and whether they say either way.
// Entra ID has no email_verified. Its xms_edov says that the address's domain is the tenant's.
func (c claims) emailVerified() (verified, stated bool) {
	for _, name := range []string{"email_verified", "xms_edov"} {
		if c[name] != nil {
			return fmt.Sprint(c[name]) == "true", true // Some providers send it as text.
		}
	}
	return false, false
}

// omits reports whether a claim has been left out for its size, as Entra ID does with more than 200 groups.
func (c claims) omits(name string) bool {
	elsewhere, _ := c["_claim_names"].(map[string]any)
	return elsewhere[name] != nil || name == "groups" && fmt.Sprint(c["hasgroups"]) == "true"
}

// namedBy reports whether an ID token settles who the user is, with no need for userinfo.
func (o OIDC) namedBy(token claims) bool {
	_, stated := token.emailVerified()
	return token.text(o.NameClaim) != "" && (o.NameClaim != emailClaim || stated)
}

// lacksGroups reports whether userinfo may have groups that an ID token does not.
func (o OIDC) lacksGroups(token claims) bool {
	return o.GroupsClaim != "" && token[o.GroupsClaim] == nil && !token.omits(o.GroupsClaim)
}

// nameOf takes a user's name from the ID token, or else from userinfo, which may be nil.
func (o OIDC) nameOf(token, userinfo claims) (string, error) {
	name := token.text(o.NameClaim)
	if name == "" {
		name = userinfo.text(o.NameClaim)
	}
	if name == "" {
		return "", fmt.Errorf("the provider sends no claim %q; see --oidc-scope and --oidc-name-claim", o.NameClaim)
	}
	// Names are compared in lower case, in which the Kelvin sign is a k.
	if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII && unicode.ToLower(r) <= unicode.MaxASCII }) {
		return "", fmt.Errorf("in lower case the name %+q could be another user's; change it at the provider", name)
	}
	if o.NameClaim == emailClaim && !vouchedFor(name, token, userinfo) {
		return "", fmt.Errorf("the provider does not say that it has verified the address %s; "+
			"have it send email_verified (Entra ID: the optional claim xms_edov), "+
			"or start the server with --oidc-name-claim and a claim that users cannot choose, such as sub (Entra ID: oid)", problem.Printable(name))
	}
	return name, nil
}

// vouchedFor follows the first source that says whether this very address is verified.
func vouchedFor(address string, sources ...claims) bool {
	for _, source := range sources {
		verified, stated := source.emailVerified()
		if stated && source.text(emailClaim) == address {
			return verified
		}
	}
	return false
}

// groupsOf takes a user's groups from the ID token, or else from userinfo, which may be nil.
func (o OIDC) groupsOf(token, userinfo claims) ([]string, error) {
	for _, source := range []claims{token, userinfo} {
		if source[o.GroupsClaim] != nil {
			return source.list(o.GroupsClaim), nil
		}
		if source.omits(o.GroupsClaim) {
			return nil, fmt.Errorf("the provider has left out the claim %q, as it does for a user in too many groups; "+
				"have it send only the groups that are assigned to this application, "+
				"or start the server with another --oidc-groups-claim, such as roles, or an empty one for no groups", o.GroupsClaim)
		}
	}
	return nil, nil
}

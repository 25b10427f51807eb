package render

import (
	"cmp"
	"encoding/json"
	"iter"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/render/chart"
)

// The parts of generated values. A kind with one part is read as plain text.
const (
	PartValue       = "value"
	PartPrivateKey  = "privateKey"
	PartPublicKey   = "publicKey"
	PartCertificate = "certificate"
	PartCA          = "ca"
)

// Every cluster has these generated values, which Commander's variables show.
const (
	clusterUUID   = "dc_clusterUUID"
	clusterSSHKey = "dc_sshKey"
)

const minPasswordLength, maxPasswordLength, maxDays = 8, 1024, 36500

// Request asks for a new generated value.
type Request struct {
	Kind        string   `json:"kind"`
	Length      int      `json:"-"`
	CommonName  string   `json:"commonName,omitempty"`
	DNSNames    []string `json:"dnsNames,omitempty"`
	IPAddresses []string `json:"ipAddresses,omitempty"`
	Days        int      `json:"-"`
	// Issuer holds the parts of the CA that signs a certificate, if one does.
	Issuer map[string]string `json:"issuer,omitempty"`
	// Now is when a declared certificate's life starts. Left out, that is the present.
	Now time.Time `json:"-"`
	// Call is what a chart asks for.
	Call chart.Call `json:"-"`
}

// Generated is a stored generated value.
type Generated struct {
	Kind  string            `json:"kind"`
	Parts map[string]string `json:"parts"`
	// Subject is a digest of a certificate's names and issuer. When they change it is issued again.
	Subject string `json:"subject,omitempty"`
}

func partsOf(kind string) []string {
	switch kind {
	case "sshKey":
		return []string{PartPrivateKey, PartPublicKey}
	case "ca":
		return []string{PartCertificate, PartPrivateKey}
	case "certificate":
		return []string{PartCertificate, PartPrivateKey, PartCA}
	}
	return []string{PartValue}
}

func subjects(g v1.GeneratedSpec) []string {
	return slices.Concat([]string{g.CommonName}, g.DNSNames, g.IPAddresses)
}

func (v *Version) checkGenerated() {
	kinds := map[string]string{}
	for _, g := range v.Document.Spec.Generated {
		refuse := func(wrong bool, property, message string) {
			if wrong {
				v.Problems.Add(g.At(property), g.Key, "generated value %s: %s", g.Key, message)
			}
		}
		_, twice := kinds[g.Key]
		signed := g.Kind == "certificate"
		refuse(g.Key != "" && form.CheckKey(g.Key) != "", "key", form.CheckKey(g.Key))
		refuse(twice || v.Schema.Param(g.Key) != nil, "key", "the key is declared twice")
		refuse(g.Length != nil && g.Kind != "password", "length", "length applies only to a password")
		refuse(g.Length != nil && (*g.Length < minPasswordLength || *g.Length > maxPasswordLength), "length", "length must be from 8 to 1024")
		refuse(g.Days != nil && (*g.Days < 1 || *g.Days > maxDays), "days", "days must be from 1 to 36500")
		refuse((g.Days != nil || g.CommonName != "") && !signed && g.Kind != "ca", "kind", "days and commonName apply only to a ca or a certificate")
		refuse((g.CA != "" || g.DNSNames != nil || g.IPAddresses != nil) && !signed, "kind", "ca, dnsNames and ipAddresses apply only to a certificate")
		refuse(g.CA != "" && kinds[g.CA] != "ca", "ca", "ca must be the key of a generated ca that is declared above")
		for _, text := range subjects(g) {
			if _, err := v.Schema.ParseText(text); err != nil {
				refuse(true, "kind", err.Error())
			}
		}
		kinds[g.Key] = g.Kind
	}
}

// declared returns the values that the unit makes. An add-on has those that every cluster has from its cluster.
func (c *Cluster) declared() []v1.GeneratedSpec {
	own := c.Version.Document.Spec.Generated
	if c.binding != nil {
		return own
	}
	return append([]v1.GeneratedSpec{{Key: clusterUUID, Kind: "uuid"}, {Key: clusterSSHKey, Kind: "sshKey"}}, own...)
}

// generate makes the values that the cluster lacks, and those to be rotated.
// Values that this version does not declare are kept, for one that does.
func (c *Cluster) generate(rotate []string) {
	env := c.fleet.env
	if env.Generate == nil &&
		!slices.ContainsFunc(c.Version.Document.Spec.Generated, func(g v1.GeneratedSpec) bool { return g.Kind == "certificate" }) {
		return
	}
	c.Spec.Generated = map[string]Generated{}
	if c.Prior != nil {
		maps.Copy(c.Spec.Generated, c.Prior.Generated)
	}
	c.takeClusterValues()
	c.generateMissing(rotate)
}

func (c *Cluster) generateMissing(rotate []string) {
	env := c.fleet.env
	var rotatable []string
	for _, g := range c.declared() {
		if g.Key != clusterUUID {
			rotatable = append(rotatable, g.Key)
		}
		request, ok := c.request(g)
		if !ok || env.Generate == nil {
			continue
		}
		value := Generated{Kind: g.Kind}
		if g.Kind == "certificate" {
			subject, _ := json.Marshal(request)
			value.Subject = env.Key.Digest(subject)
		}
		old := c.Spec.Generated[g.Key]
		if old.Kind == value.Kind && old.Subject == value.Subject && !slices.Contains(rotate, g.Key) {
			continue
		}
		var err error
		if value.Parts, err = env.Generate(request); err != nil {
			c.problems.Add(g.At(), g.Key, "generate %s: %v", g.Key, err)
		}
		c.Spec.Generated[g.Key] = value
	}
	for key, stored := range c.Spec.Generated {
		if stored.Kind == chartKind {
			rotatable = append(rotatable, key)
			if slices.Contains(rotate, key) {
				delete(c.Spec.Generated, key) // Rendering makes it anew.
			}
		}
	}
	for _, key := range rotate {
		if !slices.Contains(rotatable, key) && !isDrawKey(key) {
			c.problems.Add(v1.Position{}, key, "no generated value %q to rotate in %s%s", key, c.Spec.Template, problem.Suggest(key, rotatable))
		}
	}
}

func (c *Cluster) request(g v1.GeneratedSpec) (request Request, ok bool) {
	const defaultLength, caDays, certificateDays = 32, 3650, 365
	request = Request{Kind: g.Kind, Length: defaultLength, Days: certificateDays, Issuer: c.Spec.Generated[g.CA].Parts}
	if g.Kind == "ca" {
		request.Days = caDays
	}
	request.Length, request.Days = *cmp.Or(g.Length, &request.Length), *cmp.Or(g.Days, &request.Days)
	if g.Kind != "ca" && g.Kind != "certificate" {
		return request, true
	}
	data := c.formData()
	before := len(c.problems)
	expand := func(property string, texts []string, valid func(string) bool) (expanded []string) {
		for _, text := range texts {
			name, set := form.Text(text).Expand(data)
			switch {
			case form.Text(text).ReadsSecret(data):
				c.problems.Add(g.At(property), g.Key, "generated value %s: %s is secret, and would be shown in %s; leave that value unencrypted", g.Key, text, property)
			case !set: // A name made of an optional value that is left empty.
			case !valid(name):
				c.problems.Add(g.At(property), g.Key, "generated value %s: %s is not valid in %s", g.Key, problem.Quote(name), property)
			default:
				expanded = append(expanded, name)
			}
		}
		return expanded
	}
	request.DNSNames = expand("dnsNames", g.DNSNames, func(name string) bool { return form.IsHostname(strings.TrimPrefix(name, "*.")) })
	request.IPAddresses = expand("ipAddresses", g.IPAddresses, func(name string) bool { _, err := netip.ParseAddr(name); return err == nil })
	names := slices.Concat(
		expand("commonName", []string{g.CommonName}, func(string) bool { return true }),
		request.DNSNames,
		[]string{c.Spec.Cluster() + "-" + g.Key},
	)
	request.CommonName = cmp.Or(names...)
	return request, len(c.problems) == before
}

// variable is a generated value or a dc_ variable, under the name that a body and --set know it by.
type variable struct{ name, key, part string }

func (v *Version) variables() []variable {
	variables := []variable{
		{name: "dc_domain"}, {name: "dc_caBundle"}, {clusterUUID, clusterUUID, PartValue},
		{"dc_sshPublicKey", clusterSSHKey, PartPublicKey}, {"dc_sshPrivateKey", clusterSSHKey, PartPrivateKey},
	}
	for _, g := range v.Document.Spec.Generated {
		for _, part := range partsOf(g.Kind) {
			variables = append(variables, variable{strings.TrimSuffix(g.Key+"."+part, "."+PartValue), g.Key, part})
		}
	}
	return variables
}

func (v *Version) isSecret(name string) bool {
	return name == "dc_sshPrivateKey" || strings.HasSuffix(name, "."+PartPrivateKey) ||
		slices.ContainsFunc(v.Document.Spec.Generated, func(g v1.GeneratedSpec) bool { return g.Key == name && g.Kind == "password" })
}

// variables yields the text of each variable: the stored one, or offline a placeholder.
func (c *Cluster) variables() iter.Seq2[string, string] {
	env := c.fleet.env
	return func(yield func(string, string) bool) {
		for _, v := range c.Version.variables() {
			text, given := env.Set[v.name]
			switch {
			case given:
			case env.Generate == nil:
				text = c.Version.placeholder(v.name)
			default:
				text = c.Spec.Generated[v.key].Parts[v.part]
			}
			if !yield(v.name, text) {
				return
			}
		}
	}
}

// placeholder is obviously not a real value, yet passes where a real one would.
func (v *Version) placeholder(name string) string {
	switch {
	case name == "dc_domain":
		return "placeholder.invalid"
	case name == "dc_caBundle":
		return "PLACEHOLDER0" // Valid base64.
	case name == clusterUUID || slices.ContainsFunc(v.Document.Spec.Generated, func(g v1.GeneratedSpec) bool { return g.Key == name && g.Kind == "uuid" }):
		return "00000000-0000-0000-0000-000000000000"
	}
	return placeholder(name)
}

func placeholder(name string) string { return "PLACEHOLDER-" + name }

// UUID returns the identity that the cluster keeps for life.
func (s *Spec) UUID() string { return s.Generated[clusterUUID].Parts[PartValue] }

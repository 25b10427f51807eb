package chart

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// A chart that is taken over finds certificates that another tool has made. Those are the ones that expire.
// Many charts do not keep the key of their CA. A new certificate then needs a new CA too.

// certificateOf returns the result of a draw, which is empty if that is no certificate.
func (r *run) certificateOf(d Draw) (made Certificate) {
	_ = json.Unmarshal([]byte(r.in.Entropy.Kept[d.Kept]), &made) // Other results are not JSON.
	return made
}

// field is a key of an object's data.
type field struct {
	object  v1.ObjectID
	key     string
	encoded bool
}

// fieldsWith returns those of some objects in which the run has printed a text.
func (r *run) fieldsWith(text string, own ownObjects) (fields []field) {
	if text == "" {
		return nil
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(text))
	for _, id := range slices.SortedFunc(maps.Keys(own), compareIDs) {
		for _, item := range r.printed(id).Get("data").Children() {
			if item.Text == text || item.Text == encoded {
				fields = append(fields, field{id, item.Key, item.Text == encoded})
			}
		}
	}
	return fields
}

func compareIDs(a, b v1.ObjectID) int {
	return slices.Compare([]string{a.Kind, a.Namespace, a.Name}, []string{b.Kind, b.Namespace, b.Name})
}

// certificateInUse returns what the actual run has printed where this one has a draw's certificate, unless that is the same.
func (r *run) certificateInUse(d Draw, own ownObjects, actual *run) string {
	made := r.certificateOf(d).Cert
	for _, f := range r.fieldsWith(made, own) {
		text := actual.printed(f.object).TextOf("data", f.key)
		if f.encoded {
			plain, _ := base64.StdEncoding.DecodeString(text) // It is then taken for no certificate.
			text = string(plain)
		}
		if text != made {
			return text
		}
	}
	return ""
}

// issuerOf returns the draw of the CA that has signed the certificate of another.
func (r *run) issuerOf(d Draw, draws []Draw) (_ Draw, found bool) {
	issuer := r.issuers[r.certificateOf(d).Cert]
	i := slices.IndexFunc(draws, func(ca Draw) bool { return issuer != "" && r.certificateOf(ca).Cert == issuer })
	if i < 0 {
		return Draw{}, false
	}
	return draws[i], true
}

// replacesCA reports whether the chart cannot find the key of the CA in use, once it is to draw a certificate anew.
func (r *run) replacesCA(d Draw, draws []Draw, own ownObjects, actual *run) bool {
	ca, signed := r.issuerOf(d, draws)
	if !signed || r.certificateInUse(ca, own, actual) == "" {
		return false
	}
	others := maps.Clone(own)
	for _, f := range r.fieldsWith(r.certificateOf(d).Cert, own) {
		delete(others, f.object)
	}
	return r.fieldsWith(r.certificateOf(ca).Key, others) == nil
}

// unusedIssuers names the CAs that have signed a rotated certificate in this run, although others are in use in their place.
func (r *run) unusedIssuers(draws []Draw, before Entropy) (names []string) {
	for _, d := range draws {
		ca, signed := r.issuerOf(d, draws)
		if !signed || !slices.Contains(before.Rotate, d.Name) || slices.Contains(before.Rotate, ca.Name) {
			continue
		}
		if slices.ContainsFunc(before.Draws, func(stored Draw) bool { return stored.Name == ca.Name && stored.InUse != "" }) {
			names = append(names, ca.Name)
		}
	}
	return names
}

package render

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slipway-fleet/slipway/internal/render/chart"
)

// Value describes a generated value that can be rotated alone.
type Value struct {
	Key string
	// Kind is the declared one, or the function that a chart has called.
	Kind string
	// Certificate is nil for any other value.
	Certificate *x509.Certificate
	// ReplacesCA tells that renewing it renews its CA too.
	ReplacesCA bool
}

// RenewAt returns when a certificate has a third of its life left.
func (v Value) RenewAt() time.Time {
	return v.Certificate.NotAfter.Add(-v.Certificate.NotAfter.Sub(v.Certificate.NotBefore) / 3)
}

// Values returns the generated values that the cluster's revision uses, in the order of their keys.
// Without a Usage that is all the stored ones, and of a chart's only the certificates.
func (s *Spec) Values() (values []Value) {
	if !s.Installed() {
		return nil
	}
	for key, g := range s.Generated {
		switch {
		case key == clusterUUID || s.Usage != nil && !slices.Contains(s.Usage.Keys, key):
		case g.Kind != chartKind:
			values = append(values, Value{Key: key, Kind: g.Kind, Certificate: parseCertificate(g.Parts[PartCertificate])})
		case s.Usage == nil:
			for _, name := range slices.Sorted(maps.Keys(g.Parts)) {
				certificate := keptCertificate(g.Parts[name])
				if certificate != nil {
					values = append(values, Value{Key: key, Kind: chartKind, Certificate: certificate})
				}
			}
		default:
			for _, d := range s.Usage.Draws[key] {
				if !d.Unused {
					certificate := cmp.Or(parseCertificate(d.InUse), keptCertificate(g.Parts[d.Kept]))
					values = append(values, Value{drawKey(key, d.Name), d.Function, certificate, d.ReplacesCA})
				}
			}
		}
	}
	slices.SortStableFunc(values, func(a, b Value) int { return strings.Compare(a.Key, b.Key) })
	return values
}

// Certificates returns those of Values that are certificates.
func (s *Spec) Certificates() []Value {
	return slices.DeleteFunc(s.Values(), func(v Value) bool { return v.Certificate == nil })
}

// NextRenewal returns when the first certificate is due, or the zero time if there is none.
func (s *Spec) NextRenewal() (first time.Time) {
	for _, v := range s.Certificates() {
		if first.IsZero() || v.RenewAt().Before(first) {
			first = v.RenewAt()
		}
	}
	return first
}

// DueCertificates returns the keys of the certificates and of the CAs that are due for renewal.
// It leaves out a certificate that its CA does not outlive: renewing the CA issues that again.
func (s *Spec) DueCertificates(now time.Time) (certificates, authorities []string) {
	due := slices.DeleteFunc(s.Certificates(), func(v Value) bool { return v.RenewAt().After(now) })
	for _, v := range due {
		endsWith := func(ca Value) bool {
			return ca.Certificate.IsCA && bytes.Equal(ca.Certificate.RawSubject, v.Certificate.RawIssuer) &&
				!ca.Certificate.NotAfter.After(v.Certificate.NotAfter)
		}
		if v.Certificate.IsCA || v.ReplacesCA {
			authorities = append(authorities, v.Key)
		} else if !slices.ContainsFunc(due, endsWith) {
			certificates = append(certificates, v.Key)
		}
	}
	return certificates, authorities
}

// CanRotate reports whether the cluster has a value, or a whole chart's, under a key.
func (s *Spec) CanRotate(key string) bool {
	chartKey, _, _ := strings.Cut(key, "/")
	if s.Generated[chartKey].Kind == chartKind && (chartKey == key || s.Usage == nil) {
		return true
	}
	return slices.ContainsFunc(s.Values(), func(v Value) bool { return v.Key == key })
}

// MixesCertificates reports whether a key names a chart that makes both certificates and other values.
func (s *Spec) MixesCertificates(key string) bool {
	certificates, others := false, false
	for _, v := range s.Values() {
		if strings.HasPrefix(v.Key, drawKey(key, "")) {
			certificates, others = certificates || v.Certificate != nil, others || v.Certificate == nil
		}
	}
	return certificates && others
}

func keptCertificate(kept string) *x509.Certificate {
	var pair chart.Certificate
	if json.Unmarshal([]byte(kept), &pair) != nil {
		return nil
	}
	return parseCertificate(pair.Cert)
}

func parseCertificate(text string) *x509.Certificate {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil
	}
	certificate, _ := x509.ParseCertificate(block.Bytes) // It is nil then.
	return certificate
}

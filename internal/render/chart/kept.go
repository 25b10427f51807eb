package chart

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"text/template"
	"time"

	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// Call asks for the result of a sprig function that needs real randomness or the clock.
// The answer is text: a Certificate as JSON, or a time in RFC 3339.
type Call struct {
	Function string
	Args     []any
}

// Certificate has the fields of sprig's own.
type Certificate struct{ Cert, Key string }

// keep returns a call's result, which is made the first time. Making one takes up to seconds, which the cost stands for.
func (r *run) keep(digest []byte, call Call, cost int, standIn func(name string) string) (string, error) {
	if err := r.check(r.meter.Spend(cost)); err != nil {
		return "", err
	}
	entropy, name := r.in.Entropy, keptKey(digest)
	switch result, kept := entropy.Kept[name]; {
	case r.shifted && call.Function != "now":
		return standIn(placeholder + "-other"), nil
	case kept:
		return result, nil
	case entropy.Make == nil || r.trial:
		return standIn(placeholder + "-" + name[:8]), nil
	}
	result, err := entropy.Make(call)
	if err == nil {
		entropy.Kept[name] = result
	}
	return result, err
}

func (r *run) keptText(function string, args ...any) (string, error) {
	cost := engine.MaxWork / 100
	if function == "genPrivateKey" { // Of up to 4,096 bits.
		cost *= 4
	}
	return r.keep(r.draw(function, args...), Call{function, args}, cost, func(name string) string { return name })
}

func (r *run) certificate(function string, args ...any) (c Certificate, err error) {
	text, err := r.keep(r.draw(function, args...), Call{function, args}, engine.MaxWork/100, func(name string) string {
		return fmt.Sprintf(`{"Cert": "%s-certificate", "Key": "%[1]s-key"}`, name)
	})
	if err != nil {
		return c, err
	}
	return c, json.Unmarshal([]byte(text), &c)
}

func (r *run) now() (time.Time, error) {
	r.draws["now"]++
	text, err := r.keep(r.digest("now"), Call{Function: "now"}, 50, func(string) string { return "2000-01-01T00:00:00Z" })
	if err != nil {
		return time.Time{}, err
	}
	return time.Parse(time.RFC3339, text)
}

func (r *run) keptFunctions() template.FuncMap {
	return template.FuncMap{
		"bcrypt":        func(password string) (string, error) { return r.keptText("bcrypt", password) },
		"htpasswd":      func(user, password string) (string, error) { return r.keptText("htpasswd", user, password) },
		"encryptAES":    func(password, text string) (string, error) { return r.keptText("encryptAES", password, text) },
		"genPrivateKey": func(kind string) (string, error) { return r.keptText("genPrivateKey", kind) },
		"genCA":         func(name string, days int) (Certificate, error) { return r.certificate("genCA", name, days) },
		"genCAWithKey": func(name string, days int, key string) (Certificate, error) {
			return r.certificate("genCAWithKey", name, days, key)
		},
		"genSelfSignedCert": func(name string, ips, hosts []any, days int) (Certificate, error) {
			return r.certificate("genSelfSignedCert", name, ips, hosts, days)
		},
		"genSelfSignedCertWithKey": func(name string, ips, hosts []any, days int, key string) (Certificate, error) {
			return r.certificate("genSelfSignedCertWithKey", name, ips, hosts, days, key)
		},
		"genSignedCert": func(name string, ips, hosts []any, days int, ca Certificate) (Certificate, error) {
			return r.certificate("genSignedCert", name, ips, hosts, days, ca)
		},
		"genSignedCertWithKey": func(name string, ips, hosts []any, days int, ca Certificate, key string) (Certificate, error) {
			return r.certificate("genSignedCertWithKey", name, ips, hosts, days, ca, key)
		},
		// Whether the pair is sound shows when it signs. Until then it may be a placeholder.
		"buildCustomCert": func(cert, key string) (Certificate, error) {
			certText, certErr := base64.StdEncoding.DecodeString(cert)
			keyText, keyErr := base64.StdEncoding.DecodeString(key)
			return Certificate{string(certText), string(keyText)}, errors.Join(certErr, keyErr)
		},
	}
}

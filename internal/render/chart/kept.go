package chart

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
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

// keep returns the stored result of a call, and generates it the first time. cost is charged either way, since
// generating can take seconds.
func (g generator) keep(digest []byte, call Call, cost int, placeholderFor func(name string) string) (string, error) {
	if err := g.check(g.meter.Spend(cost)); err != nil {
		return "", err
	}
	entropy := g.in.Entropy
	name := keptKey(digest)
	result, kept := entropy.Kept[name]
	switch {
	case g.shifted && call.Function != "now":
		return placeholderFor(placeholder + "-other"), nil
	case kept:
		return result, nil
	case entropy.Make == nil || g.trial:
		return placeholderFor(placeholder + "-" + name[:8]), nil
	}
	result, err := entropy.make(name, call)
	if err != nil {
		return "", err
	}
	entropy.Kept[name] = result
	return result, nil
}

func (e Entropy) make(name string, call Call) (string, error) {
	if result, made := e.Made[name]; made {
		return result, nil
	}
	result, err := e.Make(call)
	if err == nil && e.Made != nil {
		e.Made[name] = result
	}
	return result, err
}

func (g generator) keptText(function string, args ...any) (string, error) {
	cost := engine.MaxWork / 100
	if function == "genPrivateKey" { // Of up to 4,096 bits.
		cost *= 4
	}
	return g.keep(g.draw(function, args...), Call{function, args}, cost, func(name string) string { return name })
}

func (g generator) certificate(function string, args ...any) (c Certificate, err error) {
	text, err := g.keep(g.draw(function, args...), Call{function, args}, engine.MaxWork/100, func(name string) string {
		return fmt.Sprintf(`{"Cert": "%s-certificate", "Key": "%[1]s-key"}`, name)
	})
	if err != nil {
		return c, err
	}
	if err := json.Unmarshal([]byte(text), &c); err != nil {
		return Certificate{}, err
	}
	for _, arg := range args {
		if ca, isCA := arg.(Certificate); isCA {
			g.issuers[c.Cert] = ca.Cert
		}
	}
	return c, nil
}

func (g generator) now() (time.Time, error) {
	g.draws["now"]++
	g.effects.varies = true
	text, err := g.keep(g.digest("now"), Call{Function: "now"}, 50, func(string) string {
		return "2000-01-01T00:00:00Z"
	})
	if err != nil {
		return time.Time{}, err
	}
	return time.Parse(time.RFC3339, text)
}

func (g generator) keptFunctions() template.FuncMap {
	return template.FuncMap{
		"bcrypt":   func(password string) (string, error) { return g.keptText("bcrypt", password) },
		"htpasswd": func(user, password string) (string, error) { return g.keptText("htpasswd", user, password) },
		"encryptAES": func(password, text string) (string, error) {
			return g.keptText("encryptAES", password, text)
		},
		"genPrivateKey": func(kind string) (string, error) { return g.keptText("genPrivateKey", kind) },
		"genCA":         func(name string, days int) (Certificate, error) { return g.certificate("genCA", name, days) },
		"genCAWithKey": func(name string, days int, key string) (Certificate, error) {
			return g.certificate("genCAWithKey", name, days, key)
		},
		"genSelfSignedCert": func(name string, ips, hosts []any, days int) (Certificate, error) {
			return g.certificate("genSelfSignedCert", name, ips, hosts, days)
		},
		"genSelfSignedCertWithKey": func(name string, ips, hosts []any, days int, key string) (Certificate, error) {
			return g.certificate("genSelfSignedCertWithKey", name, ips, hosts, days, key)
		},
		"genSignedCert": func(name string, ips, hosts []any, days int, ca Certificate) (Certificate, error) {
			return g.certificate("genSignedCert", name, ips, hosts, days, ca)
		},
		"genSignedCertWithKey": func(name string, ips, hosts []any, days int, ca Certificate,
			key string) (Certificate, error) {
			return g.certificate("genSignedCertWithKey", name, ips, hosts, days, ca, key)
		},
		// The pair is validated only when it signs. Until then it may be a placeholder.
		"buildCustomCert": func(cert, key string) (Certificate, error) {
			certText, certErr := base64.StdEncoding.DecodeString(cert)
			keyText, keyErr := base64.StdEncoding.DecodeString(key)
			return Certificate{string(certText), string(keyText)}, errors.Join(certErr, keyErr)
		},
	}
}

// timeFunctions use neither the server's clock nor its time zone. The time is always that of the cluster's first
// request for it, in UTC.
func (g generator) timeFunctions() template.FuncMap {
	moment := func(value any) (time.Time, error) {
		switch value := value.(type) {
		case time.Time:
			return value, nil
		case int, int32, int64:
			return time.Unix(reflect.ValueOf(value).Int(), 0), nil
		}
		return g.now()
	}
	inZone := func(layout string, value any, name string) (string, error) {
		zone, err := time.LoadLocation(name)
		if err != nil || name == "Local" {
			zone = time.UTC
		}
		t, err := moment(value)
		if err != nil {
			return "", err
		}
		return t.In(zone).Format(layout), nil
	}
	since := func(value any) (string, error) {
		then, err := moment(value)
		if err != nil {
			return "", err
		}
		now, err := g.now()
		if err != nil {
			return "", err
		}
		return now.Sub(then).Round(time.Second).String(), nil
	}
	return template.FuncMap{
		"now": g.now, "ago": since, "dateInZone": inZone, "date_in_zone": inZone,
		"date":           func(layout string, value any) (string, error) { return inZone(layout, value, "UTC") },
		"htmlDate":       func(value any) (string, error) { return inZone(time.DateOnly, value, "UTC") },
		"htmlDateInZone": func(value any, zone string) (string, error) { return inZone(time.DateOnly, value, zone) },
		"mustToDate": func(layout, text string) (time.Time, error) {
			return time.ParseInLocation(layout, text, time.UTC)
		},
		"toDate": func(layout, text string) time.Time {
			t, _ := time.ParseInLocation(layout, text, time.UTC) // sprig's gives the zero time too.
			return t
		},
		"durationRound": func(value any) (string, error) {
			if _, isTime := value.(time.Time); isTime {
				elapsed, err := since(value)
				if err != nil {
					return "", err
				}
				value = elapsed
			}
			return library()["durationRound"].(func(any) string)(value), nil
		},
	}
}

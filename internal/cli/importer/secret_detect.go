package importer

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// A value that is wrongly taken for a secret costs the user a variable. One that is missed ends up in Git. So in doubt
// these rules say yes.

var (
	word = regexp.MustCompile(`[A-Z]+[0-9]*(?:[a-z][a-z0-9]*)?|[a-z][a-z0-9]*|[0-9]+`)

	// These match the words of a key, in lower case and with spaces between them.
	secretKey = regexp.MustCompile(`(?:pass(?:word|wd|phrase)s?|token|secret|credentials?|` +
		`(?:^| )(?:pass|pwd?|psk|dsn|salt|pepper|creds|authorization|requirepass|masterauth)|` +
		`(?:api|access|secret|private|licen[sc]e|encryption|encrypt|signing|master|auth|account|app|application|client|shared|tls|ssh|` +
		`session|hmac|jwt|service|routing|integration|gossip|admin|root|fernet) ?keys?|` +
		`key base|connection string|dockerconfigjson|webhook url)(?: (?:value|hash|b64|base64|data|string|json|[0-9]+))?[0-9]*$`)
	// surelySecret wins over the words before it, and over the key above.
	surelySecret = regexp.MustCompile(`(?:pass(?:word|wd|phrase)|token)$`)
	holdsSecrets = regexp.MustCompile(`(?:^| )(?:secrets?|credentials|passwords|tokens|secure json)(?: (?:env|envs|vars|data|values|files|contents))*$`)
	namesSecret  = regexp.MustCompile(`(?:^| )(?:existing|ref|pull|from secret|(?:tls|ca|cert|certificate) secrets?$|secret keys$|password key$|token key$)`)
	describes    = regexp.MustCompile(`(?:^| )(?:names?|namespace|keys?|kind|type|path|file|dir|mode|provider|source|class|version|` +
		`engine|backend|enabled?|create|user|username|email|host|server|registry|url|id|role|region|policy|interval)$`)

	// reference matches a value that only says where a secret is.
	reference = regexp.MustCompile(`^(?:\$\{[^}]*\}|\$\([^)]*\)|\$[A-Z_][A-Z0-9_]*|\$__\w+\{.*\}|\{\{.*\}\}|true|false|null)$`)
	// likelyReference matches a path, or a key of a Secret as Argo CD names it. A password may look the same.
	likelyReference = regexp.MustCompile(`^(?:\$[\w-]+[.:][\w.:-]+|(?:/[a-z0-9._-]+){2,})$`)
	token           = regexp.MustCompile(`PRIVATE KEY(?: BLOCK)?-----|AGE-SECRET-KEY-1|ENC\[AES256_GCM,|\$2[aby]\$\d\d\$|\$apr1\$|` +
		`hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/|(?i:bearer) [\w.~+/-]{16}|` +
		`\b(?:gh[opsur]_\w{20}|github_pat_|glpat-|xox[abprs]-|hvs\.\w{20}|[sr]k_live_|AKIA[A-Z0-9]{16}|AIza[\w-]{35}|eyJ[\w-]{8,}\.eyJ)`)
	randomText = regexp.MustCompile(`^[A-Za-z0-9+/_=-]{20,}$`)
	// assignment matches a setting within a text, such as a configuration file or a command line.
	assignment = regexp.MustCompile(`([A-Za-z][\w.-]*)["']?[ \t]*[:=][ \t]*["']?(\{\{.*?\}\}|[^\s"',;]+)|` +
		`(--[a-z-]+|requirepass|masterauth) +["']?([^\s"'-][^\s"']*)`)
	// opensMore matches the first word of a collection, a block, a tag such as !env, or a shell's expansion.
	opensMore = regexp.MustCompile(`^(?:[{\[]|[|>][-+]?$|![a-z_]+$|\$[({])`)
	setting   = regexp.MustCompile(`(?i)pass|pwd|token|secret|key|cred|dsn|salt|auth`)
)

// words returns the words of a key in lower case: "db password" for DB_PASSWORD and for dbPassword.
func words(key string) string {
	return strings.ToLower(strings.Join(word.FindAllString(key, -1), " "))
}

// looksSecret reports whether a scalar is likely a password, a token or a key. keys lead to it, with no list indexes.
func looksSecret(keys []string, value *v1.Node) bool {
	if value.Kind == v1.StringNode && textHoldsSecret(value.Text) {
		return true
	}
	if len(keys) == 0 || value.Kind == v1.BoolNode || !isLiteral(value.Text) {
		return false
	}
	key := words(keys[len(keys)-1])
	above := slices.Clone(keys[:len(keys)-1])
	above = slices.DeleteFunc(above, func(key string) bool { return key == "data" || key == "stringData" })
	var parent string
	if len(above) > 0 {
		parent = words(above[len(above)-1])
	}
	switch {
	case surelySecret.MatchString(key) || key == "value" && surelySecret.MatchString(parent):
		return true
	case HasPlaceholder(value.Text) || likelyReference.MatchString(strings.TrimSpace(value.Text)):
		return false
	case namesSecret.MatchString(key) || namesSecret.MatchString(parent):
		return false
	case secretKey.MatchString(key):
		return true
	case key == "value" && secretKey.MatchString(parent):
		return true
	case value.Kind != v1.StringNode:
		return false
	case strings.HasSuffix(key, "key") && !strings.Contains(key, "pub"):
		return isRandom(value.Text)
	}
	return holdsSecrets.MatchString(parent) && !describes.MatchString(key)
}

// isLiteral reports whether a text is a value of its own, and not empty or a reference to one.
func isLiteral(text string) bool {
	text = strings.TrimSpace(text)
	return text != "" && !reference.MatchString(text) && !onlyPlaceholders(text)
}

func isRandom(text string) bool {
	return randomText.MatchString(text) && strings.ContainsAny(text, "0123456789") && strings.Count(text, "-") < 3
}

// mask stands in a text for what is filled in later. It is the one that RedactURLs leaves as it is.
const mask = "xxxxx"

// textHoldsSecret reports whether there is a secret anywhere in a text.
func textHoldsSecret(text string) bool {
	masked := placeholder.ReplaceAllString(text, mask)
	masked = variable.ReplaceAllString(masked, mask)
	if v1.RedactURLs(masked) != masked || token.MatchString(text) {
		return true
	}
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err == nil && token.Match(decoded) {
		return true
	}
	return setting.MatchString(masked) && assignsSecret(masked)
}

var variable = regexp.MustCompile(`\$\{\w+\}|\$\(\w+\)|\{\{[^{}]*\}\}`)

func assignsSecret(text string) bool {
	for rest := text; ; {
		match := assignment.FindStringSubmatchIndex(rest)
		if match == nil {
			return false
		}
		group := func(i int) string { return rest[max(0, match[2*i]):max(0, match[2*i+1])] }
		key := words(group(1) + group(3))
		value := group(2) + group(4)
		isShell := strings.HasSuffix(rest[:match[0]], "${") && strings.HasPrefix(value, "?")
		isSecret := surelySecret.MatchString(key) ||
			secretKey.MatchString(key) && !namesSecret.MatchString(key) && !likelyReference.MatchString(value)
		if isSecret && isLiteral(value) && !strings.HasPrefix(value, mask) && !opensMore.MatchString(value) && !isShell {
			return true
		}
		// A value may itself be a setting, as in --set=password=….
		rest = rest[max(match[4], match[8]):]
	}
}

// LooksSecret reports whether an entry of a map is likely a password, a token or a key.
func LooksSecret(entry *v1.Node) bool { return looksSecret([]string{entry.Key}, entry) }

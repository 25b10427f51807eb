package v1

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// span is where a secret stands in a text.
type span struct{ start, end int }

// secretRule finds one kind of secret. Its pattern has a group named secret.
type secretRule struct {
	// mayMatch is a quick test that spares most texts the pattern.
	mayMatch func(text string) bool
	pattern  *regexp.Regexp
	// holds, if it is set, decides on a match. It gets the groups by name, and the text after the match as "rest".
	holds func(group func(name string) string) bool
}

const (
	urlUser = `://(?P<user>[^\s/?#:"\[]*):`
	// dsnHost follows the password in the DSN of Go's MySQL driver.
	dsnHost = `@(?:(?:tcp[46]?|unix|cloudsql[\w-]*)?\(|(?:tcp)?/(?:[^/]|$))`
)

var (
	secretRules = []secretRule{
		// A password ends at the last @ before the path. People also write one with a bare /, ? or #.
		{mayHaveUser, regexp.MustCompile(urlUser + `(?P<secret>[^\s/?#"]+|[0-9]*[^0-9\s/?#@",;'{$][^\s@"]*(?:@[^\s/?#"]*)?)@`), nil},
		// Such a password may start as a port and a path do.
		{mayHaveUser, regexp.MustCompile(urlUser + `(?P<secret>(?P<port>[0-9]*)[/?#][^\s@"]*(?:@[^\s/?#"]*)?)@`), isNoPath},
		// Spaces can be part of a password only if the URL is all of a value: a text, a line, or what is between quotes.
		{mayHaveUser, regexp.MustCompile(`^\s*[\w+.:-]*` + urlUser + `(?P<secret>(?P<port>[0-9]*).*)@[^\s@"]+\s*$`), isOneURL},
		{
			mayHaveUser,
			regexp.MustCompile(`(?m)(?:^[ \t-]*|["'=]|: )[\w+.:-]*` + urlUser + `(?P<secret>(?P<port>[0-9]*)[^\n"]*)@[^\s@"]+(?:"|$)`),
			isOneURL,
		},
		{mayHaveUser, regexp.MustCompile(`(?P<scheme>[\w+]*)://(?P<secret>[^\s/?#:"'\[{]+)(?P<password>:[^\s/?#"]*)?@`), isToken},
		{mayHaveDSN, regexp.MustCompile(`(?:^|[\s"'=])[^\s:"'=/@]*:(?P<secret>\S+)` + dsnHost), isDSN},
		{mayHaveDSN, regexp.MustCompile(`^[^\s:"'=/@]*:(?P<secret>\S.*)` + dsnHost), isDSN},
		{mayHaveJDBC, regexp.MustCompile(`(?i)jdbc:oracle:\w+:[^\s/@]+/(?P<secret>"[^"\n]+"|[^\s"]+)@`), nil},
		{mayHaveJDBC, regexp.MustCompile(`(?i)^jdbc:oracle:\w+:[^\s/@]+/(?P<secret>.+)@[^\s@]+$`), nil},
		// The connection strings of libpq, ODBC and ADO.NET.
		{mayHaveKeyword, regexp.MustCompile(`(?i)\b(?:host|server|data source|dbname|user|user id|uid)=[^\n"]*?[ ;](?:password|pwd)=` +
			`(?P<secret>'[^'\n]*'|[^\s;"&]+)`), nil},
	}
	// withQuery matches a URL that may have parameters, and parameter those that are secret.
	withQuery = regexp.MustCompile(`(?:://|jdbc:)[^\s"]*=[^\s"]*`)
	parameter = regexp.MustCompile(`(?i)[?&;](?:(?:ssl)?password|passwd|pwd|(?:access_|private_)?token|api_?key|client_secret)=([^&;]+)`)

	imageDigest = regexp.MustCompile(`^sha\d+:`)
	// packageRevision matches what follows the @ of a package or a repository.
	packageRevision = regexp.MustCompile(`^(?:v?\d+(?:\.\d+){0,2}(?:[-+][\w.-]+)?|latest|main|master|HEAD|[0-9a-f]{40})(?:$|[\s/"',?#])`)
	packageScope    = regexp.MustCompile(`^[\w-]+(?:/|%2[fF])\w`)
	// tokenScheme matches the schemes in which a user with no password is a credential. An address may have none.
	tokenScheme = regexp.MustCompile(`(?i)^(?:\w+\+)?(?:https?|wss?|nats|rediss?|)$`)
	tokenPrefix = regexp.MustCompile(`^(?:gh[opsu]_|github_pat_|glpat-)`)
	// accountHost matches the hosts that put an account's name into the URLs that they offer for cloning.
	accountHost = regexp.MustCompile(`(?i)^(?:dev\.azure\.com|[\w-]+\.visualstudio\.com|bitbucket\.org)(?:$|[^\w.-])`)
)

// mayHoldSecret is a quick test that is true of every text with a secret, also as JSON quotes it.
func mayHoldSecret(text string) bool {
	return containsAny(text, "://", "jdbc:") || mayHaveDSN(text) || mayHaveKeyword(text)
}

func mayHaveUser(text string) bool {
	return strings.Contains(text, "@") && strings.Contains(text, "://")
}

func mayHaveJDBC(text string) bool { return strings.Contains(text, "jdbc:") }

func mayHaveDSN(text string) bool {
	return strings.Contains(text, "@") && containsAny(text, "@tcp", "@unix", "@cloudsql", "@(", "@/")
}

func mayHaveKeyword(text string) bool {
	return strings.Contains(text, "=") && containsAny(text, "word=", "WORD=", "wd=", "WD=")
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// findSecrets returns the secrets of a text, in order and without overlaps.
func findSecrets(text string) []span {
	if !mayHoldSecret(text) {
		return nil
	}
	var found []span
	if strings.Contains(text, "=") {
		found = findParameters(text)
	}
	for _, r := range secretRules {
		found = append(found, r.find(text)...)
	}
	slices.SortFunc(found, func(a, b span) int { return a.start - b.start })
	var merged []span
	for _, s := range found {
		last := len(merged) - 1
		if last >= 0 && s.start <= merged[last].end {
			merged[last].end = max(merged[last].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

func (r secretRule) find(text string) (found []span) {
	if !r.mayMatch(text) {
		return nil
	}
	secret := 2 * r.pattern.SubexpIndex("secret")
	for _, match := range r.pattern.FindAllStringSubmatchIndex(text, -1) {
		group := func(name string) string {
			const longestRest = 300
			if name == "rest" {
				return text[match[1]:min(len(text), match[1]+longestRest)]
			}
			i := 2 * r.pattern.SubexpIndex(name)
			return text[max(0, match[i]):max(0, match[i+1])]
		}
		if r.holds == nil || r.holds(group) {
			found = append(found, span{match[secret], match[secret+1]})
		}
	}
	return found
}

func findParameters(text string) (found []span) {
	for _, url := range withQuery.FindAllStringIndex(text, -1) {
		for _, match := range parameter.FindAllStringSubmatchIndex(text[url[0]:url[1]], -1) {
			found = append(found, span{url[0] + match[2], url[0] + match[3]})
		}
	}
	return found
}

// isNoPath tells u:123/x@host from host:8443/x@y. Where both readings are likely, it takes the password.
func isNoPath(group func(string) string) bool {
	port := group("port")
	path := group("secret")
	rest := group("rest")
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return true
	}
	scoped := strings.HasSuffix(path, "/") || strings.Contains(path, "/@")
	if imageDigest.MatchString(rest) || packageRevision.MatchString(rest) || scoped && packageScope.MatchString(rest) {
		return false
	}
	_, query, _ := strings.Cut(path, "?")
	isHost := strings.Contains(group("user"), ".") || group("user") == "localhost"
	return !isUsualPort(port) || !isHost && !scoped && !strings.Contains(query, "=") && !strings.Contains(path, "://")
}

func isUsualPort(digits string) bool {
	port, err := strconv.ParseUint(digits, 10, 16)
	return err == nil && (port >= 1000 || port == 80 || port == 443 || port == 22)
}

// isOneURL tells a password that has spaces or quotes from a URL that other text follows.
func isOneURL(group func(string) string) bool {
	password := group("secret")
	port := group("port")
	afterPort := strings.TrimPrefix(password, port)
	endsHost := isUsualPort(port) && strings.IndexAny(afterPort, ` /?#,;:"')`) == 0
	return strings.ContainsAny(password, " \t\"") && !endsHost && !strings.Contains(password, "://") && !strings.Contains(password, "{{")
}

// isToken reports whether the user of a URL is a credential.
func isToken(group func(string) string) bool {
	const longestAccount = 50 // The tokens of those hosts are longer.
	user := group("secret")
	password := group("password")
	rest := group("rest")
	switch {
	case tokenPrefix.MatchString(user):
		return true
	case !tokenScheme.MatchString(group("scheme")) || user == "git" || imageDigest.MatchString(rest):
		return false
	case password != "":
		return password == ":" || password == ":x-oauth-basic"
	}
	return user == passwordMask || len(user) > longestAccount || !accountHost.MatchString(rest)
}

// isDSN leaves URLs to their own rules.
func isDSN(group func(string) string) bool {
	password := group("secret")
	return !strings.HasPrefix(password, "//") && !strings.Contains(password, "://") && !strings.Contains(password, "oracle:")
}

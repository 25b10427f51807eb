package document

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/giturl"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

const (
	defaultSourceRef      = "main"
	defaultSourceInterval = time.Minute
	minSourceInterval     = time.Second
	maxSourceInterval     = 24 * time.Hour
)

var commitSHA = regexp.MustCompile(`^[0-9a-f]{40}$`)

// SourceRef returns the branch or tag that a source follows.
func SourceRef(spec v1.GitSourceSpec) string { return cmp.Or(spec.Ref, defaultSourceRef) }

// SourceInterval returns how often a source that has been checked is polled.
func SourceInterval(spec v1.GitSourceSpec) time.Duration {
	interval, _ := time.ParseDuration(spec.Interval) // It may be left out.
	return cmp.Or(interval, defaultSourceInterval)
}

// SourceIsLocal reports whether a source's repository is on the server's own machine.
func SourceIsLocal(spec v1.GitSourceSpec) bool {
	address, err := giturl.Parse(spec.URL)
	return err == nil && giturl.IsLoopback(address)
}

func checkGitSource(doc *v1.GitSourceDocument) (problems v1.Problems) {
	spec := &doc.Spec
	complain := func(key, complaint string) {
		if complaint != "" {
			problems.Add(spec.At(key), "spec."+key, "spec.%s: %s", key, complaint)
		}
	}
	if spec.URL != "" { // Decoding reports a missing one.
		complain("url", checkRemote(spec))
	}
	if spec.Forge != nil && spec.Forge.Token.Absent() && spec.Password.Absent() {
		complain("forge", "give forge.token, since comments and statuses need a token")
	}
	if spec.Forge != nil && spec.Forge.URL != "" {
		complain("forge", checkWebURL(spec.Forge.URL))
	}
	if commitSHA.MatchString(spec.Ref) {
		complain("ref", "a source follows a branch or a tag; tag the commit")
	}
	complain("path", checkSourcePath(spec.Path))
	complain("interval", checkSourceInterval(spec.Interval))
	complain("roles", checkSourceRoles(spec.Roles))
	for _, login := range spec.ChartLogins {
		complain("chartLogins", checkWebURL(strings.Replace(login.Repo, "oci://", "https://", 1)))
	}
	return append(problems, readSourcePasswords(spec)...)
}

func checkRemote(spec *v1.GitSourceSpec) (complaint string) {
	address, err := giturl.Parse(spec.URL)
	if err != nil {
		return err.Error()
	}
	isSSH := address.Scheme == "ssh"
	switch {
	case isSSH && (spec.SSHKey.Absent() || spec.KnownHosts == ""):
		return "ssh needs sshKey, and the host's keys as text in knownHosts"
	case isSSH && !spec.Password.Absent():
		return "ssh takes no password; a token for the forge's API belongs in forge.token"
	case isSSH:
		return ""
	case !spec.SSHKey.Absent():
		return "sshKey is for an ssh URL; https takes password"
	}
	return checkWebURL(spec.URL)
}

func checkWebURL(text string) (complaint string) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" || u.RawQuery+u.Fragment != "":
		return "write the URL as https://HOST/PATH"
	case u.User != nil:
		return "the URL holds a login, which all who read the source would see; give username and password instead"
	case u.Scheme == "http" && !giturl.IsLoopback(u):
		return "http is only for loopback; use https"
	}
	return ""
}

func checkSourcePath(text string) (complaint string) {
	cleaned := path.Clean(text)
	if path.IsAbs(text) || cleaned == ".." || strings.HasPrefix(cleaned, "../") || strings.Contains(text, `\`) {
		return problem.Quote(text) + " is not within the repository; write it from its top, as in clusters/production"
	}
	return ""
}

func checkSourceInterval(text string) (complaint string) {
	interval, err := time.ParseDuration(text)
	if text != "" && (err != nil || interval < minSourceInterval || interval > maxSourceInterval) {
		return problem.Quote(text) + " is not a duration from 1s to 24h, such as 5m"
	}
	return ""
}

func checkSourceRoles(roles []v1.Role) (complaint string) {
	var known []string
	for _, role := range v1.Roles() {
		known = append(known, string(role))
	}
	for _, role := range roles {
		if !slices.Contains(known, string(role)) {
			return "no role " + problem.Quote(string(role)) + problem.Suggest(string(role), known)
		}
	}
	plans := func(role v1.Role) bool {
		return role == v1.RoleOperator || role == v1.RoleAuthor || role == v1.RoleAdmin
	}
	if roles != nil && !slices.ContainsFunc(roles, plans) {
		return "a source can change nothing without the role operator, author or admin"
	}
	return ""
}

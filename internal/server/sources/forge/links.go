package forge

import (
	"net/url"
	"regexp"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

var fullSHA = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// CommitURL returns the web page of a commit, or nothing without a webURL.
func CommitURL(kind v1.ForgeType, webURL, sha string) string {
	if kind == v1.ForgeGitLab {
		return page(webURL, "-/commit/"+sha)
	}
	return page(webURL, "commit/"+sha)
}

// FileURL returns the web page of a file at a branch, a tag or a commit, or nothing without a webURL.
func FileURL(kind v1.ForgeType, webURL, ref, path string) string {
	view := "blob/"
	switch {
	case kind == v1.ForgeGitLab:
		view = "-/blob/"
	case kind == v1.ForgeGitea && fullSHA.MatchString(ref):
		view = "src/commit/"
	case kind == v1.ForgeGitea:
		view = "src/" // It redirects to the branch or the tag.
	}
	return page(webURL, view+ref+"/"+path)
}

func page(webURL, path string) string {
	if webURL == "" {
		return ""
	}
	return trimWebURL(webURL) + escapePath(strings.Split(path, "/"))
}

func trimWebURL(webURL string) string {
	return strings.TrimSuffix(strings.TrimRight(webURL, "/"), ".git")
}

// escapePath puts a slash before each segment.
func escapePath(segments []string) string {
	var path strings.Builder
	for _, segment := range segments {
		path.WriteString("/" + url.PathEscape(segment))
	}
	return path.String()
}

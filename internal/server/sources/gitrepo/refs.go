package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"

	"github.com/slipway-fleet/slipway/internal/model/problem"
)

const (
	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"
)

// Refs are the SHAs of commits by the full names of refs. An annotated tag has that of its commit.
type Refs map[string]string

// List returns the remote's refs. Over HTTP that is one request, unless the server redirects it.
func (r Remote) List(ctx context.Context) (Refs, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	refs := Refs{}
	err := r.converse(ctx, func(_ connection, advertised *packp.AdvRefs) error {
		for name, hash := range advertised.References {
			refs[name] = hash.String()
		}
		for name, hash := range advertised.Peeled {
			refs[name] = hash.String()
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list the repository's refs: %w", err)
	}
	return refs, nil
}

// Resolve returns the commit of a branch, a tag, or a full name that starts with refs/.
func (refs Refs) Resolve(ref string) (sha string, isBranch bool, err error) {
	branch, tag := refs[branchPrefix+ref], refs[tagPrefix+ref]
	switch {
	case len(refs) == 0:
		return "", false, errors.New("the repository is empty; push a commit")
	case strings.HasPrefix(ref, "refs/") && refs[ref] == "":
		return "", false, fmt.Errorf("the repository has no ref %s", problem.Quote(ref))
	case strings.HasPrefix(ref, "refs/"):
		return refs[ref], strings.HasPrefix(ref, branchPrefix), nil
	case branch != "" && tag != "":
		return "", false, fmt.Errorf("%s is both a branch and a tag; write %s or %s", problem.Quote(ref), branchPrefix+ref, tagPrefix+ref)
	case branch != "":
		return branch, true, nil
	case tag != "":
		return tag, false, nil
	}
	return "", false, fmt.Errorf("the repository has no branch or tag %s", problem.Quote(ref))
}

var pullRequestRef = regexp.MustCompile(`^refs/(?:pull|merge-requests)/([1-9][0-9]{0,8})/head$`)

// PullRequests returns the newest commit of each pull request, by its number. Forges keep the refs of closed ones too.
func (refs Refs) PullRequests() map[int]string {
	heads := map[int]string{}
	for name, sha := range refs {
		if match := pullRequestRef.FindStringSubmatch(name); match != nil {
			number, _ := strconv.Atoi(match[1]) // It has at most nine digits.
			heads[number] = sha
		}
	}
	return heads
}

// Package fleet reads the documents of a commit for the server, with the code that the CLI reads a folder with.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/chartlock"
	"github.com/slipway-fleet/slipway/internal/fleet/distribution"
	"github.com/slipway-fleet/slipway/internal/fleet/folder"
)

// maxProblems bounds the problems of one commit, which are stored and shown.
const maxProblems = 200

// ChartLogin opens the repositories of charts at or below its Repo.
type ChartLogin = distribution.Login

// Checkout is the tree of a commit, which is not trusted.
type Checkout struct {
	// Dir holds the tree, and Path is the folder in it that holds the documents.
	Dir, Path string
	// AgeKeys open the files that are encrypted with SOPS.
	AgeKeys     string
	ChartLogins []ChartLogin
	// AllowLoopback lets a chart come from the server's own host.
	AllowLoopback bool
	// ChartCache is a folder for the latest 256 MiB of charts, or empty.
	// Whoever knows a digest gets that chart from it without a login, so only checkouts with the same logins should share one.
	ChartCache string
}

// ReadCheckout returns the documents that slipway apply would send for the folder. It reads nothing outside Dir, and uses
// none of the server's variables or logins. Positions are relative to Dir. If the problems have an error, documents may be missing.
func ReadCheckout(ctx context.Context, c Checkout) ([]*v1.Node, v1.Problems) {
	repository, err := folder.OpenRepository(ctx, c.Dir)
	if err != nil {
		return nil, failure(err)
	}
	defer func() { _ = repository.Close() }() // It was only read.

	documents, problems := c.read(ctx, repository)
	if err := repository.Err(); err != nil {
		return nil, failure(fmt.Errorf("read the repository: %w", err))
	}
	return documents, shorten(problems)
}

func (c Checkout) read(ctx context.Context, repository *folder.Repository) ([]*v1.Node, v1.Problems) {
	path := filepath.Clean(cmp.Or(c.Path, "."))
	if path == "-" {
		path = "./-" // It is not standard input.
	}
	if err := checkFolder(repository, path); err != nil {
		return nil, failure(err)
	}
	options := folder.Options{Repository: repository, AgeKeys: c.AgeKeys}
	documents, problems := options.Read([]string{path}, nil)
	if !problems.Failed() && !slices.ContainsFunc(documents, folder.IsOwnDocument) {
		return nil, failure(fmt.Errorf("%s has no Slipway document, which is a .yaml, .yml or .json file with apiVersion: %s",
			describe(path), v1.APIVersion))
	}
	confinement := distribution.Confinement{Logins: c.ChartLogins, AllowLoopback: c.AllowLoopback}
	charts := chartlock.OpenInRepository(repository, path, documents, confinement, c.ChartCache)
	problems.Merge(charts.Inline(ctx))
	return documents, problems
}

func checkFolder(repository *folder.Repository, path string) error {
	info, err := repository.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("the repository has no folder %s; check the source's path", path)
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is a file; the source's path must be a folder", path)
	}
	entries, err := repository.ReadDir(path)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return !strings.HasPrefix(entry.Name(), ".") }) {
		return fmt.Errorf("%s is empty", describe(path))
	}
	return nil
}

func describe(path string) string {
	if path == "." {
		return "the repository"
	}
	return "the folder " + path
}

func failure(err error) v1.Problems {
	return v1.Problems{v1.NewProblem(v1.Position{}, "", "%v", err)}
}

// shorten leaves out the warnings first.
func shorten(problems v1.Problems) v1.Problems {
	problems = problems.Sorted()
	total := len(problems)
	if total <= maxProblems {
		return problems
	}
	if problems.Failed() {
		problems = problems.Errors()
	}
	problems = slices.Clone(problems[:min(len(problems), maxProblems)])
	problems.Warn(v1.Position{}, "", "%d more problems are not shown; slipway lint shows all", total-len(problems))
	return problems
}

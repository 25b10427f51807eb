package gitsync

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/server/sources/gitrepo"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// readTimeout bounds fetching a commit and its charts.
const readTimeout = 10 * time.Minute

// chartCache is a temporary folder for the charts that commits pin. There is none unless the service runs.
type chartCache struct{ dir atomic.Pointer[string] }

// of returns a source's own part, since a digest must not open a chart that another's login has fetched.
func (c *chartCache) of(source sourcedb.Placed) string {
	dir := c.dir.Load()
	if dir == nil {
		return ""
	}
	return filepath.Join(*dir, source.Workspace, source.Name)
}

// readChange returns what apply --source would send for the files that a function checks out, and the warnings about them.
func (r *run) readChange(ctx context.Context, checkOut func(context.Context, *gitrepo.Repo, string) error) (v1.Change, v1.Problems, error) {
	change := v1.Change{Source: r.Name, Prune: r.spec.Prune}
	if err := r.checkouts.Acquire(ctx, 1); err != nil {
		return change, nil, err
	}
	defer r.checkouts.Release(1)
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	dir, err := os.MkdirTemp("", "slipway-checkout-")
	if err != nil {
		return change, nil, fmt.Errorf("make a folder for the commit: %w", err)
	}
	defer func() { _ = os.RemoveAll(dir) }() // It is in the folder for temporary files.
	repo := r.remote().Open()
	defer func() { _ = repo.Close() }() // So is what it has fetched.
	if err := checkOut(ctx, repo, dir); err != nil {
		return change, nil, readError{err}
	}

	checkout := fleet.Checkout{
		Dir: dir, Path: r.spec.Path, AgeKeys: textOf(r.spec.AgeKey),
		AllowLoopback: document.SourceIsLocal(r.spec), ChartCache: r.charts.of(r.Placed),
	}
	for _, login := range r.spec.ChartLogins {
		checkout.ChartLogins = append(checkout.ChartLogins, fleet.ChartLogin{Repo: login.Repo, Username: login.Username, Password: textOf(login.Password)})
	}
	nodes, problems := fleet.ReadCheckout(ctx, checkout)
	if problems.Failed() {
		return change, nil, problems
	}
	for _, node := range nodes {
		change.Documents = append(change.Documents, v1.Locate(node))
	}
	return change, problems, nil
}

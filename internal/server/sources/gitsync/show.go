package gitsync

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/sources"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// WebhookPath is followed by a source's workspace and name.
const WebhookPath = "/hooks/git"

// List returns the sources whose labels match, by name.
func (s *Service) List(ctx context.Context, selector labels.Selector) ([]v1.GitSource, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) ([]v1.GitSource, error) {
		all, err := librarydb.Sources(tx)
		if err != nil {
			return nil, err
		}
		list := []v1.GitSource{}
		for _, doc := range all {
			if !selector.Matches(labels.Set(doc.Metadata.Labels)) {
				continue
			}
			shown, err := s.show(tx, doc.Metadata.Name)
			if err != nil {
				return nil, err
			}
			list = append(list, *shown)
		}
		return list, nil
	})
}

// Get returns one source.
func (s *Service) Get(ctx context.Context, name string) (*v1.GitSource, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.GitSource, error) { return s.show(tx, name) })
}

func (s *Service) show(tx *db.Tx, name string) (*v1.GitSource, error) {
	src, err := readSource(tx, name)
	if err != nil {
		return nil, err
	}
	status := src.status()
	if !src.spec.WebhookSecret.Absent() {
		status.WebhookURL = s.URL.JoinPath(WebhookPath, src.Workspace, name).String()
	}
	if src.spec.Forge != nil {
		pulls, err := sourcedb.OpenPulls(tx, name)
		if err != nil {
			return nil, err
		}
		for _, pull := range pulls {
			status.PullRequests = append(status.PullRequests, pull.PullRequest)
		}
	}
	doc := v1.GitSourceDocument{Header: src.doc.Header, Spec: document.MaskSource(src.spec)}
	return &v1.GitSource{GitSourceDocument: doc, Status: redact.Value(status)}, nil
}

func (src *source) status() v1.GitSourceStatus {
	head, o := src.state.Head(), src.headOutcome()
	status := v1.GitSourceStatus{
		State: o.status.State, Commit: src.applied(), Error: o.why, Problems: head.Problems,
		Head: head.Commit, Plans: o.plans, SyncedAt: src.state.SyncedAt, WebURL: sources.WebURL(src.spec),
	}
	if src.state.RemoteError != "" {
		status.State, status.Error = v1.SourceFailed, src.state.RemoteError
	}
	if src.spec.Forge != nil {
		status.ForgeError = cmp.Or(src.state.Reviewing.Message, src.state.Posting.Message)
	}
	return status
}

// Pull returns an open pull request, with its plan.
func (s *Service) Pull(ctx context.Context, name string, number int) (*v1.PullRequest, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.PullRequest, error) {
		pulls, err := sourcedb.OpenPulls(tx, name)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(pulls, func(pull *sourcedb.Pull) bool { return pull.Number == number })
		if i < 0 {
			return nil, refusal.NotFound("source %q knows no open pull request %d; see slipway describe source %[1]s", name, number)
		}
		shown := redact.Value(pulls[i].PullRequest)
		shown.Plan, err = sourcedb.PlanOfPull(tx, name, number)
		return &shown, err
	})
}

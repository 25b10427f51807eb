package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/fleet/folder"
	"github.com/slipway-fleet/slipway/test/lab"
)

// onSQLite makes a part of a benchmark that takes a PostgreSQL server, or nil.
func onSQLite(run func(context.Context, *lab.Postgres) error) func(context.Context) error {
	return func(ctx context.Context) error { return run(ctx, nil) }
}

func onPostgres(run func(context.Context, *lab.Postgres) error) func(context.Context) error {
	return func(ctx context.Context) error {
		postgres, err := lab.StartPostgres(ctx)
		if err != nil {
			return err
		}
		return errors.Join(run(ctx, postgres), postgres.Stop())
	}
}

// site is a server with a database of its own.
type site struct {
	*lab.Installation
	flags []string
	// database is empty for SQLite.
	database string
	ca       []byte
	admin    *client.Client
}

// startSite starts one on PostgreSQL, or with nil on SQLite. Its caller must close it.
func (b *bench) startSite(ctx context.Context, postgres *lab.Postgres, flags ...string) (s *site, err error) {
	s = &site{Installation: &lab.Installation{Program: b.program}, flags: flags}
	if s.Dir, err = os.MkdirTemp(b.dir, "site"); err != nil {
		return nil, err
	}
	if postgres != nil {
		if s.database, err = postgres.NewDatabase(ctx); err != nil {
			return nil, err
		}
		s.flags = append(s.flags, "--database", s.database)
	}
	return s, s.start(ctx)
}

func (s *site) start(ctx context.Context) (err error) {
	if err := s.Start(ctx, s.flags...); err != nil {
		return err
	}
	s.ca, _ = os.ReadFile(filepath.Join(s.Dir, "data", "ca.crt")) // There is none without TLS.
	s.admin, err = s.client(s.Token, "")
	return err
}

func (s *site) close() {
	s.Stop()
	_ = os.RemoveAll(s.Dir) // The benchmark's own folder goes in the end.
}

func (s *site) client(token, workspace string) (*client.Client, error) {
	return client.New(client.Config{Server: s.URL, Token: client.StaticToken(token), Workspace: workspace, CA: s.ca})
}

// apply starts a plan for some documents.
func (s *site) apply(ctx context.Context, documents string) error {
	_, err := s.admin.Plans().Propose(ctx, v1.Change{Files: []v1.File{{Name: "documents.yaml", Content: []byte(documents)}}, Then: v1.ThenStart})
	return err
}

// createFleet makes clusters on version 1, at most fleetSize to a plan.
func (s *site) createFleet(ctx context.Context, workspace string, size int) error {
	dir := filepath.Join(s.Dir, "fleet")
	for from := 0; from < size; from += fleetSize {
		if err := writeClusters(dir, from, min(from+fleetSize, size), 1); err != nil {
			return err
		}
		if _, err := s.Run(ctx, "apply", "-f", dir, "--yes", "--workspace", workspace); err != nil {
			return err
		}
	}
	return nil
}

// planUpgrade returns the ID of a plan that moves those clusters to another version.
func (s *site) planUpgrade(ctx context.Context, workspace string, version int) (string, error) {
	dir := filepath.Join(s.Dir, "fleet")
	if err := writeFleet(dir, 0, version); err != nil {
		return "", err
	}
	nodes, problems := folder.Read([]string{filepath.Join(dir, "template.yaml")}, nil)
	if problems.Failed() {
		return "", problems
	}
	admin, err := s.client(s.Token, workspace)
	if err != nil {
		return "", err
	}
	p, err := admin.Plans().Propose(ctx, v1.Change{Documents: []v1.LocatedNode{v1.Locate(nodes[0])}, Upgrade: &v1.Upgrade{}})
	if err != nil {
		return "", err
	}
	return p.ID, nil
}

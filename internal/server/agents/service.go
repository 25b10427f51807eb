// Package agents answers the agents: it hands out releases, and stores their calls and reports.
//
// Thousands call at once, so calls that arrive together share their queries and transactions.
package agents

import (
	"cmp"
	"context"
	"sync"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/batch"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/events"
	"github.com/slipway-fleet/slipway/internal/server/tasks"
)

// Service is safe for concurrent use.
type Service struct {
	db        *db.DB
	hub       *events.Hub
	announcer *events.Announcer
	tasks     *tasks.Service

	states     *batch.Batcher[pollRequest, *pollState]
	releases   *batch.Batcher[releaseRequest, *v1.Release]
	heartbeats heartbeats
	// writers holds a *batch.Batcher[call, error] for each workspace, since a transaction has one.
	writers sync.Map
}

// New returns the service of a database.
func New(database *db.DB, hub *events.Hub, announcer *events.Announcer, taskService *tasks.Service) *Service {
	s := &Service{db: database, hub: hub, announcer: announcer, tasks: taskService}
	s.states = batch.ForReads(s.readStates)
	// Few at a time, since a release may be megabytes.
	s.releases = &batch.Batcher[releaseRequest, *v1.Release]{Run: s.readReleases, Limit: 50}
	s.heartbeats = heartbeats{db: database, log: announcer.Log}
	return s
}

// peek reads for agents of any workspace, whose rights have been checked.
func (s *Service) peek(run func(*db.Tx) error) error {
	return s.db.Peek(auth.AsServer(context.Background(), auth.Everywhere), auth.GlobalAdmin, run)
}

// write stores a call in the next transaction of its workspace.
func (s *Service) write(c call) error {
	workspace := c.caller.Workspace
	writer, known := s.writers.Load(workspace)
	if !known {
		run := func(calls []call) ([]error, error) { return s.writeCalls(workspace, calls) }
		writer, _ = s.writers.LoadOrStore(workspace, &batch.Batcher[call, error]{Run: run, Limit: 3 * s.db.ChunkSize, Interval: 20 * time.Millisecond})
	}
	refused, err := writer.(*batch.Batcher[call, error]).Do(c)
	return cmp.Or(err, refused)
}

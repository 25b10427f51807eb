package gitsync

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

const (
	// rest keeps a burst of webhooks or of notices from keeping a watcher busy.
	rest = 200 * time.Millisecond
	// listInterval bounds how long a source goes unseen whose notice was lost.
	listInterval = time.Minute
)

// signal wakes one goroutine. Those that come while it is busy count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// watchers are the goroutines of one replica, one for each source.
type watchers struct {
	mutex    sync.Mutex
	bySource map[sourcedb.Placed]*watcher
	// changed tells that sources may have come or gone.
	changed signal
}

type watcher struct {
	// woken asks for a poll, and noticed for a look at the stored state.
	woken, noticed signal
	stop           context.CancelFunc
	// The mutex of the watchers guards the rest. asked is for the next poll, and status is as the watcher has last seen it.
	asked  request
	status v1.GitSourceStatus
}

func newWatchers() *watchers {
	return &watchers{bySource: map[sourcedb.Placed]*watcher{}, changed: newSignal()}
}

// notify gets the notices of every transaction, so it must not wait.
func (ws *watchers) notify(notices []db.Notice) {
	workspaces := map[string]bool{}
	for _, notice := range notices {
		switch notice.Kind {
		case "", string(v1.KindSource):
			ws.changed.send()
			workspaces[notice.Workspace] = true
		case "plan", "rollout":
			workspaces[notice.Workspace] = true
		}
	}
	if len(workspaces) == 0 {
		return
	}
	ws.mutex.Lock()
	defer ws.mutex.Unlock()
	for source, w := range ws.bySource {
		if workspaces[source.Workspace] || workspaces[auth.Everywhere] {
			w.noticed.send()
		}
	}
}

// wake has a source polled at once. One that has no watcher yet is polled when it gets that.
func (ws *watchers) wake(source sourcedb.Placed, asked request) {
	ws.mutex.Lock()
	defer ws.mutex.Unlock()
	if w := ws.bySource[source]; w != nil {
		w.asked = w.asked.with(asked)
		w.woken.send()
	}
}

// take returns what has been asked since it was last called.
func (ws *watchers) take(w *watcher) (asked request) {
	ws.mutex.Lock()
	defer ws.mutex.Unlock()
	asked, w.asked = w.asked, request{}
	return asked
}

// with adds what a webhook can ask for.
func (r request) with(other request) request {
	return request{listPulls: r.listPulls || other.listPulls, readComments: r.readComments || other.readComments}
}

// Run follows the sources of all workspaces until the context ends.
func (s *Service) Run(ctx context.Context) {
	if dir, err := os.MkdirTemp("", "slipway-charts-"); err == nil { // Without it, each commit fetches its charts.
		s.charts.dir.Store(&dir)
		defer func() { _ = os.RemoveAll(dir) }() // It is in the folder for temporary files.
	}
	var running sync.WaitGroup
	defer running.Wait()
	for {
		all, err := db.Query(ctx, s.DB, auth.GlobalAdmin, sourcedb.All)
		if err == nil {
			s.watchOnly(ctx, all, &running)
		} else if ctx.Err() == nil {
			s.Log.Error("cannot list the sources", "error", err)
		}
		select {
		case <-s.watchers.changed:
		case <-time.After(listInterval):
		case <-ctx.Done():
			return
		}
	}
}

// watchOnly starts a watcher for each source that has none, and stops the others.
func (s *Service) watchOnly(ctx context.Context, all []sourcedb.Placed, running *sync.WaitGroup) {
	s.watchers.mutex.Lock()
	defer s.watchers.mutex.Unlock()
	for source, w := range s.watchers.bySource {
		if !slices.Contains(all, source) {
			w.stop()
			delete(s.watchers.bySource, source)
		}
	}
	for _, source := range all {
		if s.watchers.bySource[source] != nil {
			continue
		}
		ctx, stop := context.WithCancel(auth.AsServer(ctx, source.Workspace))
		// Webhooks may have been missed while no server ran.
		w := &watcher{woken: newSignal(), noticed: newSignal(), stop: stop, asked: request{listPulls: true, readComments: true}}
		s.watchers.bySource[source] = w
		running.Go(func() {
			s.watch(ctx, source, w)
			_ = os.RemoveAll(s.charts.of(source)) // It is in the folder for temporary files.
		})
	}
}

// watch polls a source when its time has come, when it is woken, and when its document changes. In between it follows its plans.
func (s *Service) watch(ctx context.Context, source sourcedb.Placed, w *watcher) {
	var due time.Time
	var knownSpec string
	for ctx.Err() == nil {
		src, err := s.follow(ctx, source.Name)
		if err == nil {
			s.observe(src, w)
			// A source with no state has been deleted and made again, or restored.
			if src.specDigest != knownSpec || src.state.Spec == "" && src.state.RemoteError == "" {
				due, knownSpec = time.Time{}, src.specDigest
			}
			if retry := time.Now().Add(src.pause(s.DB.Now())); retry.Before(due) {
				due = retry
			}
		}
		if err == nil && !time.Now().Before(due) {
			due, err = s.pollAsked(ctx, source, w)
		}
		if err != nil {
			due = time.Now().Add(firstRetry)
			if ctx.Err() == nil && !errors.Is(err, refusal.ErrNotFound) {
				s.Log.Error("cannot sync a source", "workspace", source.Workspace, "source", source.Name, "error", err)
			}
		}
		if w.wait(ctx, due) {
			due = time.Time{}
		}
	}
}

// pollAsked returns the time of the next poll. What was asked stays asked if it fails.
func (s *Service) pollAsked(ctx context.Context, source sourcedb.Placed, w *watcher) (time.Time, error) {
	asked := s.watchers.take(w)
	pause, err := s.poll(ctx, source.Name, asked)
	if err != nil {
		s.watchers.mutex.Lock()
		defer s.watchers.mutex.Unlock()
		w.asked = w.asked.with(asked)
	}
	return time.Now().Add(pause), err
}

// wait reports whether the watcher has been woken.
func (w *watcher) wait(ctx context.Context, due time.Time) bool {
	select {
	case <-time.After(rest):
	case <-ctx.Done():
	}
	select {
	case <-w.woken:
		return true
	case <-w.noticed:
	case <-time.After(time.Until(due)):
	case <-ctx.Done():
	}
	return false
}

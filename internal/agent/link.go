package agent

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const (
	// pollWait stays under the minute after which many proxies end a quiet request.
	pollWait         = 50 * time.Second
	callTimeout      = 5 * time.Minute
	longestReconnect = 30 * time.Second
	// reportGap spaces out reports, since a rollout changes health many times a second.
	reportGap = 100 * time.Millisecond
	// mostDryRunsWaiting bounds a queue that anyone who may plan can fill.
	mostDryRunsWaiting = 16
)

// link is the agent's connection to the server.
type link struct {
	Config
	// The link hands over each release, then waits to be told what to ask for next.
	releases chan *v1.Release
	polls    chan v1.PollRequest
	// superseded is the enforcer's. answered is closed once the first poll has ended, and any release of it has been handed over.
	superseded *atomic.Bool
	answered   chan struct{}
	// dryRuns holds those that wait for an answer, and lastDryRun is the newest that the server has asked for.
	dryRuns    chan string
	lastDryRun string

	mutex    sync.Mutex
	latest   *v1.Report
	queuedAt time.Time
	trouble  string
	// welcome tells that the server has accepted this token from this cluster. No report is sent before.
	welcome bool
	unsent  chan struct{}
}

func newLink(config Config, first v1.PollRequest, superseded *atomic.Bool) *link {
	l := &link{
		Config: config, superseded: superseded, answered: make(chan struct{}),
		releases: make(chan *v1.Release), polls: make(chan v1.PollRequest, 1),
		dryRuns: make(chan string, mostDryRunsWaiting), unsent: make(chan struct{}, 1),
	}
	l.polls <- first
	return l
}

// fetch polls for releases.
func (l *link) fetch(ctx context.Context) error {
	poll := <-l.polls
	answered := sync.OnceFunc(func() { close(l.answered) })
	for failures := 0; ctx.Err() == nil; {
		started := time.Now()
		release, err := l.poll(ctx, poll)
		if ctx.Err() != nil {
			break
		}
		l.note(err)
		switch {
		case turnedAway(err) && poll.Cluster == "":
			return err
		case err != nil:
			answered()
			failures++
			poll.Wait = 0 // So that the first answer, and the report after it, come at once.
			sleep(ctx, backoff(failures, longestReconnect))
			continue
		case release != nil && (release.ReleaseID != poll.ReleaseID || release.Paused != poll.Paused):
			l.superseded.Store(true)
			select {
			case l.releases <- release:
				poll = <-l.polls
			case <-ctx.Done():
			}
		case poll.Wait > 0:
			sleep(ctx, time.Second-time.Since(started)) // Something that answers at once must not make this spin.
		}
		answered()
		failures, poll.Wait = 0, int(pollWait.Seconds())
	}
	return ctx.Err()
}

func (l *link) poll(ctx context.Context, poll v1.PollRequest) (*v1.Release, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	poll.DryRuns, poll.DryRun = true, l.lastDryRun
	release, err := l.Server.Agent().Poll(ctx, poll)
	if release != nil && release.DryRun != "" {
		select {
		case l.dryRuns <- release.DryRun:
		default: // Its asker is told that there was no answer.
		}
		l.lastDryRun, release.DryRun = release.DryRun, ""
	}
	return release, err
}

func turnedAway(err error) bool {
	refusal, ok := errors.AsType[*v1.Error](err)
	return ok && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusConflict}, refusal.Status)
}

// note logs a change in the state of the link, and has the report sent again with it.
func (l *link) note(err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	trouble, welcome := "", err == nil || l.welcome && !turnedAway(err)
	if err != nil {
		trouble = err.Error()
	}
	switch {
	case trouble == l.trouble && welcome == l.welcome:
		return
	case err != nil:
		l.Log.Warn("cannot fetch a release; the last one stays in force", "error", err)
	default:
		l.Log.Info("connected to the server")
	}
	l.trouble, l.welcome = trouble, welcome
	l.signal()
}

// send queues a report, in place of any that has not gone yet. One that says nothing new is dropped, unless it
// asks for an approval and is due again: the server cannot raise its plan while another waits, and a plan expires.
func (l *link) send(report v1.Report) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	reminds := report.Unapproved > 0 && time.Since(l.queuedAt) >= fullPassEvery
	if reminds || !reflect.DeepEqual(l.latest, &report) {
		l.latest, l.queuedAt = &report, time.Now()
		l.signal()
	}
}

func (l *link) signal() {
	select {
	case l.unsent <- struct{}{}:
	default:
	}
}

// report sends the latest report whenever there is a new one.
func (l *link) report(ctx context.Context) error {
	for failures := 0; ; {
		select {
		case <-l.unsent:
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := l.deliver(ctx); err == nil {
			failures = 0
			sleep(ctx, reportGap)
		} else if ctx.Err() == nil {
			if failures++; failures == 1 {
				l.Log.Warn("cannot send a report", "error", err)
			}
			select {
			case <-l.unsent: // News, such as that the server is back.
			case <-time.After(backoff(failures, longestReconnect)):
			case <-ctx.Done():
			}
			l.signal()
		}
	}
}

func (l *link) deliver(ctx context.Context) error {
	l.mutex.Lock()
	latest, trouble, welcome := l.latest, l.trouble, l.welcome
	l.mutex.Unlock()
	if latest == nil || !welcome {
		return nil
	}
	report := *latest
	report.PollError = trouble
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return l.Server.Agent().Report(ctx, report)
}

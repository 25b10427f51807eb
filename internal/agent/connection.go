package agent

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const (
	// pollWait stays under the minute after which many proxies end a quiet request.
	pollWait          = 50 * time.Second
	callTimeout       = 5 * time.Minute
	maxReconnectDelay = 30 * time.Second
	// minReportInterval spaces out reports, since a rollout changes health many times a second.
	minReportInterval = 100 * time.Millisecond
	// maxQueuedDryRuns bounds a queue that anyone who may plan can fill.
	maxQueuedDryRuns = 16
)

// connection talks to the server: it fetches releases, sends reports and answers dry runs, each in its own goroutine.
type connection struct {
	Config
	// The connection hands over each release, and then waits to be told what to ask for next.
	releases chan *v1.Release
	polls    chan nextPoll
	// superseded is the reconciler's.
	superseded *atomic.Bool
	// firstPollDone is closed once the first poll has ended, and its release, if any, has been handed over.
	firstPollDone chan struct{}
	// dryRuns holds those that wait for an answer, and lastDryRun is the newest that the server has asked for.
	dryRuns    chan string
	lastDryRun string
	// testRuns holds the run of tests that waits for the agent.
	testRuns chan string
	// held are the releases that the agent enforces.
	held atomic.Pointer[map[string]v1.Release]
	// reportDue has a value while some report is to be sent.
	reportDue chan struct{}

	mutex sync.Mutex
	// latest holds the newest report about each unit.
	latest []*queuedReport
	// pollFailure is why the last poll has failed, or "".
	pollFailure string
	// authorized means that the server has accepted this token from this cluster. No report is sent before that.
	authorized bool
}

// nextPoll is what to ask for, with the releases that a delta may build on. Nobody changes their objects.
type nextPoll struct {
	v1.PollRequest
	held map[string]v1.Release
}

func newConnection(config Config, first nextPoll, superseded *atomic.Bool) *connection {
	c := &connection{
		Config:        config,
		releases:      make(chan *v1.Release),
		polls:         make(chan nextPoll, 1),
		superseded:    superseded,
		firstPollDone: make(chan struct{}),
		dryRuns:       make(chan string, maxQueuedDryRuns),
		testRuns:      make(chan string, 1),
		reportDue:     make(chan struct{}, 1),
	}
	c.polls <- first
	return c
}

// fetchReleases polls until the context ends. It fails if the server rejects an agent that has never had a release.
func (c *connection) fetchReleases(ctx context.Context) error {
	poll := <-c.polls
	pollDone := sync.OnceFunc(func() { close(c.firstPollDone) })
	backoff := newBackoff(maxReconnectDelay)
	for ctx.Err() == nil {
		started := time.Now()
		release, err := c.fetch(ctx, poll)
		if ctx.Err() != nil {
			break
		}
		c.recordPoll(err)
		switch {
		case isRejected(err) && poll.Cluster == "":
			return err
		case err != nil:
			pollDone()
			poll.Wait = 0 // So that the first answer, and the report after it, come at once.
			sleep(ctx, backoff.Step())
			continue
		case isNews(release, poll.PollRequest):
			c.superseded.Store(true)
			select {
			case c.releases <- release:
				poll = <-c.polls
			case <-ctx.Done():
			}
		case poll.Wait > 0:
			sleep(ctx, time.Second-time.Since(started)) // Something that answers at once must not make this spin.
		}
		pollDone()
		backoff = newBackoff(maxReconnectDelay)
		poll.Wait = int(pollWait.Seconds())
	}
	return ctx.Err()
}

// fetch returns a whole release, or nil. It asks for a delta, and for all objects if that does not fit what the agent holds.
func (c *connection) fetch(ctx context.Context, next nextPoll) (*v1.Release, error) {
	c.held.Store(&next.held)
	poll := next.PollRequest
	_, poll.Delta = next.held[""]
	answer, err := c.poll(ctx, poll)
	if answer == nil {
		return nil, err
	}
	whole, err := answer.Assemble(next.held)
	if err == nil {
		return whole, nil
	}

	c.Log.Warn("cannot assemble the release; fetching all of it", "error", err)
	poll.Delta = false
	poll.Wait = 0
	return c.poll(ctx, poll)
}

// poll makes one request, and queues the dry run that the answer may ask for.
func (c *connection) poll(ctx context.Context, poll v1.PollRequest) (*v1.Release, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	poll.DryRuns = true
	poll.DryRun = c.lastDryRun
	release, err := c.Server.Agent().Poll(ctx, poll)
	if release != nil && release.DryRun != "" {
		select {
		case c.dryRuns <- release.DryRun:
		default: // The server tells whoever asked that there was no answer.
		}
		c.lastDryRun = release.DryRun
		release.DryRun = ""
	}
	if release != nil && release.TestRun != "" {
		select {
		case c.testRuns <- release.TestRun:
		default: // The next answer names it again.
		}
		release.TestRun = ""
	}
	return release, err
}

// isNews reports whether an answer, which may be nil, has anything for the reconciler.
func isNews(release *v1.Release, poll v1.PollRequest) bool {
	return release != nil && (release.ReleaseID != poll.ReleaseID || release.Paused != poll.Paused || release.AddonsVersion != poll.AddonsVersion)
}

// isRejected reports whether the server has refused the token, or has refused it for this cluster.
func isRejected(err error) bool {
	refusal, ok := errors.AsType[*v1.Error](err)
	return ok && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusConflict}, refusal.Status)
}

// recordPoll logs a change in the state of the connection, and has the reports sent again with it.
func (c *connection) recordPoll(err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	authorized := err == nil || c.authorized && !isRejected(err)
	failure := ""
	if err != nil {
		failure = err.Error()
	}
	if failure == c.pollFailure && authorized == c.authorized {
		return
	}
	if err != nil {
		c.Log.Warn("cannot fetch a release; the last one stays in force", "error", err)
	} else {
		c.Log.Info("connected to the server")
	}
	c.pollFailure = failure
	c.authorized = authorized
	for _, queued := range c.latest {
		queued.sent = false
	}
	c.markReportDue()
}

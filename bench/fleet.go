package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/test/lab"
)

// pollPeriod is how often an agent calls at rest.
const pollPeriod = 50 * time.Second

// crowd is a server with a simulated agent for each of its clusters.
type crowd struct {
	*lab.Installation
	size     int
	flags    []string
	postgres *lab.Postgres
	admin    *client.Client
	// reports counts, by release number, the reports that the server has accepted.
	reports [3]atomic.Int64
}

// crowdFigures is what one crowd has shown.
type crowdFigures struct {
	joined, released, acknowledged, reconnected, page time.Duration
	pages                                             int
	cores, databaseCores, peakMiB                     float64
}

func (b *bench) sqlite(ctx context.Context) error { return b.fleet(ctx, "sqlite", nil) }

func (b *bench) postgres(ctx context.Context) error {
	postgres, err := lab.StartPostgres(ctx)
	if err != nil {
		return err
	}
	return errors.Join(b.fleet(ctx, "postgres", postgres), postgres.Stop())
}

func (b *bench) fleet(ctx context.Context, name string, postgres *lab.Postgres) error {
	var figures [2]crowdFigures
	for i, size := range []int{fleetSize / 10, fleetSize} {
		c := &crowd{Installation: &lab.Installation{Program: b.program, Dir: filepath.Join(b.dir, fmt.Sprint(name, size))}, size: size, postgres: postgres}
		err := c.gathered(ctx, func(ctx context.Context, joined time.Duration) error {
			figures[i].joined = joined
			return c.measure(ctx, &figures[i])
		})
		if err != nil {
			return fmt.Errorf("%d agents: %w", size, err)
		}
	}
	few, many := figures[0], figures[1]
	both := func(what, format string, of func(crowdFigures) float64) {
		b.note(what, format+" for 1,000; "+format+" for 10,000", of(few), of(many))
	}
	both("all fetch their first release and report", "%.1f s", func(f crowdFigures) float64 { return f.joined.Seconds() })
	both("at rest: the server's cores", "%.3f", func(f crowdFigures) float64 { return f.cores })
	if postgres != nil {
		both("at rest: PostgreSQL's cores", "%.3f", func(f crowdFigures) float64 { return f.databaseCores })
	}
	both("one wave: the transaction that releases it", "%.1f s", func(f crowdFigures) float64 { return f.released.Seconds() })
	both("one wave: from its release to the last report", "%.1f s", func(f crowdFigures) float64 { return f.acknowledged.Seconds() })
	both("meanwhile, a page of 50 clusters: 99th percentile", "%.0f ms", func(f crowdFigures) float64 { return milliseconds(f.page) })
	both("all reconnect and report after kill -9", "%.1f s", func(f crowdFigures) float64 { return f.reconnected.Seconds() })
	both("the server's peak memory", "%.0f MiB", func(f crowdFigures) float64 { return f.peakMiB })
	b.hold("10,000: cores at rest", "%.3f", many.cores+many.databaseCores, "under 0.2", many.cores+many.databaseCores < 0.2)
	b.hold("10,000: acknowledged after the release", "%.1f s", many.acknowledged.Seconds(), "within 60", many.acknowledged <= time.Minute)
	b.hold(fmt.Sprintf("10,000: a page, of %d read", many.pages), "%.0f ms", milliseconds(many.page), "within 100", many.page <= 100*time.Millisecond)
	b.hold("10,000: peak memory", "%.0f MiB", many.peakMiB, "at most 1024", many.peakMiB <= 1024)
	return nil
}

// gathered runs a function once every agent has reported, and tells it how long that took.
func (c *crowd) gathered(ctx context.Context, run func(ctx context.Context, joined time.Duration) error) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	var agents sync.WaitGroup
	defer func() {
		cancel()
		agents.Wait()
		c.Stop()
	}()
	tokens, err := c.populate(ctx)
	if err != nil {
		return err
	}
	start := time.Now()
	for i, token := range tokens {
		agent := lab.SimulatedAgent{Servers: []string{c.URL}, Site: fmt.Sprint(i), Token: token, Reported: func(s v1.ReleaseID) { c.reports[s.Number].Add(1) }}
		agents.Go(func() { agent.Run(ctx) })
	}
	joined, err := c.await(ctx, start, 1, c.size)
	if err != nil {
		return err
	}
	return run(ctx, joined)
}

func (c *crowd) measure(ctx context.Context, f *crowdFigures) (err error) {
	if err := errors.Join(c.rest(ctx, f), c.rollOut(ctx, f)); err != nil {
		return err
	}
	// Not from its exit status: that counts what this process held, with its agents, when it started the server.
	if f.peakMiB, err = residentPeak(c.Server.Process.Pid); err != nil {
		return err
	}
	c.Server.Kill()
	time.Sleep(5 * time.Second) // Without an outage, the HTTP client would repeat some polls unnoticed.
	reported := int(c.reports[2].Load())
	if err := c.Start(ctx, c.flags...); err != nil {
		return err
	}
	f.reconnected, err = c.await(ctx, time.Now(), 2, reported+c.size)
	return err
}

// populate makes the clusters, and returns a token for each.
func (c *crowd) populate(ctx context.Context) (tokens []string, err error) {
	if c.postgres != nil {
		url, err := c.postgres.NewDatabase(ctx)
		if c.flags = []string{"--database", url}; err != nil {
			return nil, err
		}
	}
	if err := errors.Join(writeFleet(filepath.Join(c.Dir, "before"), c.size, 1), writeFleet(filepath.Join(c.Dir, "after"), c.size, 2), c.Start(ctx, c.flags...)); err != nil {
		return nil, err
	}
	if c.admin, err = client.New(client.Config{Server: c.URL, Token: func() (string, error) { return c.Token, nil }}); err != nil {
		return nil, err
	}
	if _, err := c.Run(ctx, "apply", "-f", filepath.Join(c.Dir, "before"), "--yes"); err != nil {
		return nil, err
	}
	tokens = make([]string, c.size)
	var making errgroup.Group
	making.SetLimit(2)
	for i := range tokens {
		making.Go(func() error {
			token, err := c.admin.Clusters().CreateAgentToken(ctx, fmt.Sprintf("site-%06d", i), v1.AgentTokenRequest{})
			if err == nil {
				tokens[i] = token.Token
			}
			return err
		})
	}
	return tokens, making.Wait()
}

// await returns how long after a start so many reports about a release had been accepted.
func (c *crowd) await(ctx context.Context, start time.Time, release, reports int) (time.Duration, error) {
	for c.reports[release].Load() < int64(reports) {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return 0, fmt.Errorf("only %d of %d reports on release %d have come", c.reports[release].Load(), reports, release)
		}
	}
	return time.Since(start), nil
}

// rest measures one whole period of polls, and checks that the server has noted every agent in it.
func (c *crowd) rest(ctx context.Context, f *crowdFigures) error {
	time.Sleep(3 * time.Second)
	database := -1
	if c.postgres != nil {
		database = c.postgres.PID()
	}
	start, server, postgres := time.Now(), cpuOf(c.Server.Process.Pid), cpuOf(database)
	time.Sleep(pollPeriod + 2*time.Second)
	elapsed := time.Since(start).Seconds()
	f.cores, f.databaseCores = (cpuOf(c.Server.Process.Pid)-server)/elapsed, (cpuOf(database)-postgres)/elapsed
	oldest, err := c.admin.Clusters().Search(ctx, v1.ClusterSearch{Sort: "lastSeen", Search: v1.Search{Page: v1.Page{Limit: 1}}})
	if err == nil && time.Since(*oldest.Items[0].Status.LastSeen) > time.Minute {
		err = errors.New("an agent has not been heard from for a minute")
	}
	return err
}

// cpuOf returns the seconds that a process and its children have used.
func cpuOf(pid int) (seconds float64) {
	all, _ := procfs.AllProcs() // Without /proc the figure is zero, which nobody would believe.
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && (stat.PID == pid || stat.PPID == pid) {
			seconds += stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/100
		}
	}
	return seconds
}

// planUpgrade returns the ID of a plan that moves all clusters to version 2.
func (c *crowd) planUpgrade(ctx context.Context) (string, error) {
	planned, err := c.Run(ctx, "plan", "-f", filepath.Join(c.Dir, "after"))
	if err != nil {
		return "", err
	}
	return planID(planned), nil
}

// rollOut releases version 2 to all at once, while one client pages through the clusters.
func (c *crowd) rollOut(ctx context.Context, f *crowdFigures) error {
	id, err := c.planUpgrade(ctx)
	if err != nil {
		return err
	}
	paging, stop := context.WithCancel(ctx)
	var pager errgroup.Group
	var pages []time.Duration
	pager.Go(func() error {
		for search := (v1.ClusterSearch{Search: v1.Search{Page: v1.Page{Limit: 50}}}); paging.Err() == nil; time.Sleep(50 * time.Millisecond) {
			start := time.Now()
			page, err := c.admin.Clusters().Search(ctx, search)
			if err != nil {
				return err
			}
			pages, search.Continue = append(pages, time.Since(start)), page.Continue
		}
		return nil
	})
	start := time.Now()
	p, err := c.admin.Plans().Start(ctx, id, v1.StartOptions{Emergency: true})
	if f.released = time.Since(start); err == nil {
		f.acknowledged, err = c.await(ctx, time.Now(), 2, c.size)
	}
	stop()
	if err := errors.Join(err, pager.Wait()); err != nil {
		return err
	}
	slices.Sort(pages)
	f.page, f.pages = pages[len(pages)*99/100], len(pages)
	_, err = c.Run(ctx, "rollout", "status", p.ID, "--timeout", "1m")
	if log, _ := os.ReadFile(c.Server.Log); err != nil {
		return fmt.Errorf("%w\n%s", err, log)
	}
	return nil
}

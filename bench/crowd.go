package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/test/lab"
)

const (
	// pollPeriod is how often an agent calls at rest.
	pollPeriod = 50 * time.Second
	// agentsPerConnection is how many share an HTTP/2 connection. The server allows 250 streams.
	agentsPerConnection = 200
	workspace           = "default"
)

// bystander is a cluster that no wave changes.
const bystander = `
{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: bystander}, spec: {version: 1}}
---
{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: bystander}, spec: {template: {name: bystander, version: 1}}}`

// crowd is a server with a simulated agent for each of its clusters.
type crowd struct {
	*site
	size     int
	postgres *lab.Postgres
	// reports counts, by release number, the reports that the server has accepted.
	reports [3]atomic.Int64
	// joined is how long they all took to fetch their first release and report.
	joined time.Duration
}

// withCrowd runs a function once every agent has reported. Beyond fleetSize they share connections, for lack of files.
func (b *bench) withCrowd(ctx context.Context, size int, postgres *lab.Postgres, run func(context.Context, *crowd) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	c := &crowd{size: size, postgres: postgres}
	var flags []string
	if size > fleetSize {
		flags = []string{"--tls"}
	}
	if c.site, err = b.startSite(ctx, postgres, flags...); err != nil {
		return err
	}
	defer c.close()
	if err := c.createFleet(ctx, workspace, size); err != nil {
		return err
	}
	tokens, err := c.createTokens(ctx)
	if err != nil {
		return err
	}
	var agents sync.WaitGroup
	defer agents.Wait()
	defer cancel()
	start := time.Now()
	var transport http.RoundTripper
	for i, token := range tokens {
		if size > fleetSize && i%agentsPerConnection == 0 {
			transport = c.sharedConnection()
		}
		agent := lab.SimulatedAgent{
			Servers: []string{c.URL}, Site: fmt.Sprint(i), Token: token, Transport: transport,
			Reported: func(release v1.ReleaseID) { c.reports[release.Number].Add(1) },
		}
		agents.Go(func() { agent.Run(ctx) })
	}
	if err := c.await(ctx, 1, size); err != nil {
		return err
	}
	c.joined = time.Since(start)
	return run(ctx, c)
}

func (c *crowd) sharedConnection() http.RoundTripper {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.ca)
	return &http.Transport{ForceAttemptHTTP2: true, MaxConnsPerHost: 1, TLSClientConfig: &tls.Config{RootCAs: roots}}
}

func (c *crowd) createTokens(ctx context.Context) ([]string, error) {
	tokens := make([]string, c.size)
	var making errgroup.Group
	making.SetLimit(2)
	for i := range tokens {
		making.Go(func() error {
			token, err := c.admin.Clusters().CreateAgentToken(ctx, fmt.Sprintf("site-%06d", i), v1.AgentTokenRequest{})
			if err != nil {
				return err
			}
			tokens[i] = token.Token
			return nil
		})
	}
	return tokens, making.Wait()
}

// await waits until so many reports about a release have been accepted.
func (c *crowd) await(ctx context.Context, release, reports int) error {
	for c.reports[release].Load() < int64(reports) {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("only %d of %d reports on release %d have come", c.reports[release].Load(), reports, release)
		}
	}
	return nil
}

// rest returns the cores that one whole period of polls takes, and checks that the server has noted every agent in it.
func (c *crowd) rest(ctx context.Context) (server, database float64, _ error) {
	time.Sleep(3 * time.Second)
	postgres := -1
	if c.postgres != nil {
		postgres = c.postgres.PID()
	}
	start, serverBefore, databaseBefore := time.Now(), cpuOf(c.Server.Process.Pid), cpuOf(postgres)
	time.Sleep(pollPeriod + 2*time.Second)
	elapsed := time.Since(start).Seconds()
	server, database = (cpuOf(c.Server.Process.Pid)-serverBefore)/elapsed, (cpuOf(postgres)-databaseBefore)/elapsed
	oldest, err := c.admin.Clusters().Search(ctx, v1.ClusterSearch{Sort: "lastSeen", Search: v1.Search{Page: v1.Page{Limit: 1}}})
	if err != nil {
		return 0, 0, err
	}
	if silence := time.Since(*oldest.Items[0].Status.LastSeen); silence > 70*time.Second {
		return 0, 0, fmt.Errorf("an agent has not been heard from for %s", silence)
	}
	return server, database, nil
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

// wave is what one wave has shown.
type wave struct {
	// planned is the time to plan it. released and reported count from its start.
	planned, released, reported time.Duration
	// These are what others did meanwhile.
	pages, writes, reports *probe
}

// rollOut releases version 2 to all at once. Meanwhile one client pages through the clusters,
// one makes tokens, and the agent of a bystander reports.
func (c *crowd) rollOut(ctx context.Context) (w wave, _ error) {
	report, err := c.addBystander(ctx)
	if err != nil {
		return w, err
	}
	start := time.Now()
	id, err := c.planUpgrade(ctx, workspace, 2)
	if err != nil {
		return w, err
	}
	w.planned = time.Since(start)
	search := v1.ClusterSearch{Search: v1.Search{Page: v1.Page{Limit: 50}}}
	w.pages = startProbe(func() error {
		page, err := c.admin.Clusters().Search(ctx, search)
		if err == nil {
			search.Continue = page.Continue
		}
		return err
	})
	w.writes = startProbe(func() error {
		_, err := c.admin.Clusters().CreateAgentToken(ctx, "bystander", v1.AgentTokenRequest{})
		return err
	})
	w.reports = startProbe(report)
	err = c.release(ctx, id, &w)
	if err := errors.Join(err, w.pages.stop(), w.writes.stop(), w.reports.stop()); err != nil {
		return w, err
	}
	if _, err := c.Run(ctx, "rollout", "status", id, "--timeout", "5m"); err != nil {
		log, _ := os.ReadFile(c.Server.Log) // It only adds to the error.
		return w, fmt.Errorf("%w\n%s", err, log)
	}
	return w, nil
}

func (c *crowd) release(ctx context.Context, id string, w *wave) error {
	start := time.Now()
	if _, err := c.admin.Plans().Start(ctx, id, v1.StartOptions{Emergency: true}); err != nil {
		return err
	}
	w.released = time.Since(start)
	err := c.await(ctx, 2, c.size)
	w.reported = time.Since(start)
	return err
}

// addBystander returns a function that sends a report for it. Each differs from the last, so that it is stored.
func (c *crowd) addBystander(ctx context.Context) (report func() error, _ error) {
	if err := c.apply(ctx, bystander); err != nil {
		return nil, err
	}
	token, err := c.admin.Clusters().CreateAgentToken(ctx, "bystander", v1.AgentTokenRequest{})
	if err != nil {
		return nil, err
	}
	agent, err := c.client(token.Token, "")
	if err != nil {
		return nil, err
	}
	release, err := agent.Agent().Poll(ctx, v1.PollRequest{ClusterUID: "bystander"})
	return func() error {
		return agent.Agent().Report(ctx, v1.Report{Release: release.ReleaseID, Sync: v1.SyncSynced, Health: v1.HealthHealthy, Message: time.Now().String()})
	}, err
}

// crash kills the server, and returns how long after its restart every agent has reported again.
func (c *crowd) crash(ctx context.Context) (time.Duration, error) {
	c.Server.Kill()
	time.Sleep(5 * time.Second) // Without an outage, the HTTP client would repeat some polls unnoticed.
	reported := int(c.reports[2].Load())
	if err := c.start(ctx); err != nil {
		return 0, err
	}
	start := time.Now()
	err := c.await(ctx, 2, reported+c.size)
	return time.Since(start), err
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/test/lab"
)

// twoScreens is in lines.
const twoScreens = 100

func (b *bench) plan(ctx context.Context) error {
	before, after, chart := filepath.Join(b.dir, "before"), filepath.Join(b.dir, "after"), filepath.Join(b.dir, "chart")
	helm, err := findHelm(ctx)
	if err := errors.Join(err, writeFleet(before, fleetSize, 1), writeFleet(after, fleetSize, 2), writeChart(chart)); err != nil {
		return err
	}
	plans, helms := usage{command: []string{b.program, "plan", "-f", after, "--from", before}}, usage{command: []string{helm, "template", chart}}
	for range 3 {
		if err := errors.Join(helms.run(ctx, 10), plans.run(ctx, 1), helms.run(ctx, 10)); err != nil {
			return err
		}
	}
	ours, each := plans.mean(), plans.mean().cpu/fleetSize
	versusHelm := 2 * helms.mean().cpu.Seconds() / each.Seconds()
	b.note("CPU a cluster: slipway plan --from", "%.2f ms", milliseconds(each))
	b.note("CPU a cluster: helm template, twice", "%.0f ms", 2*milliseconds(helms.mean().cpu))
	b.hold("less CPU than helm", "%.0f times", versusHelm, "at least 40", versusHelm >= 40)
	b.note("10,000 clusters: time", "%.1f s", ours.wall.Seconds())
	b.hold("10,000 clusters: peak memory", "%.0f MiB", ours.peakMiB, "at most 768", ours.peakMiB <= 768)
	return b.planOnServer(ctx, before, after)
}

func (b *bench) planOnServer(ctx context.Context, before, after string) error {
	site := &lab.Installation{Program: b.program, Dir: b.dir}
	defer site.Stop()
	restart := func() (float64, error) {
		size, err := databaseMiB(site)
		return size, errors.Join(err, site.Start(ctx))
	}
	if err := site.Start(ctx); err != nil {
		return err
	}
	if _, err := site.Run(ctx, "apply", "-f", before, "--yes"); err != nil {
		return err
	}
	first, err := restart()
	if err != nil {
		return err
	}
	planned, err := meanwhile(ctx, site, "plan", "-f", after)
	if err != nil {
		return err
	}
	second, err := restart()
	if err != nil {
		return err
	}
	lines := strings.Count(planned.output, "\n") + 1
	b.hold("lines in the plan", "%.0f", float64(lines), fmt.Sprint("at most ", twoScreens), lines <= twoScreens && strings.Contains(planned.output, "10000 clusters to change"))
	b.hold("on the server: time to plan and store", "%.1f s", planned.took.Seconds(), "under 30", planned.took < 30*time.Second)
	planned.noteOthers(b)
	b.note("on the server: peak memory", "%.0f MiB", planned.serverMiB)
	b.note("database: 10,000 clusters, and growth by the plan", "%.0f MiB, %.0f MiB more", first, second-first)

	started, err := meanwhile(ctx, site, "apply", "--plan", planID(planned.output))
	if err != nil {
		return err
	}
	third, err := restart()
	b.note("on the server: time to release it in one wave", "%.1f s", started.took.Seconds())
	started.noteOthers(b)
	b.note("database: growth by the release", "%.0f MiB", third-second)
	return err
}

// databaseMiB stops the server first, since a clean stop leaves no write-ahead log beside the file.
func databaseMiB(site *lab.Installation) (float64, error) {
	site.Stop()
	database, err := os.Stat(filepath.Join(site.Dir, "data", "slipway.db"))
	if err != nil {
		return 0, err
	}
	return float64(database.Size()) / mebibyte, nil
}

// busy is a command's run, and what other clients saw of the server during it.
type busy struct {
	output        string
	took          time.Duration
	serverMiB     float64
	reads, writes []time.Duration
}

// meanwhile runs a command while one client reads a cluster and another writes, each ten times a second.
func meanwhile(ctx context.Context, site *lab.Installation, args ...string) (run busy, err error) {
	server, err := client.New(client.Config{Server: site.URL, Token: func() (string, error) { return site.Token, nil }})
	if err != nil {
		return run, err
	}
	reads := startProbe(func() error {
		_, err := server.Clusters().Get(ctx, "site-000000")
		return err
	})
	writes := startProbe(func() error { return server.Clusters().Resume(ctx, "site-000000") })
	start := time.Now()
	run.output, err = site.Run(ctx, args...)
	run.took = time.Since(start)
	err = errors.Join(err, reads.stop(), writes.stop())
	run.reads, run.writes = reads.samples, writes.samples
	site.Server.Stop()
	run.serverMiB = peakMiB(site.Server.ProcessState)
	return run, err
}

func (run busy) noteOthers(b *bench) {
	b.note("  meanwhile, a read: median and longest", "%.0f ms, %.0f ms", milliseconds(median(run.reads)), milliseconds(slices.Max(run.reads)))
	b.note("  meanwhile, a write: median and longest", "%.0f ms, %.0f ms", milliseconds(median(run.writes)), milliseconds(slices.Max(run.writes)))
}

// planID finds the ID in what slipway plan has printed.
func planID(output string) string {
	return regexp.MustCompile(`Plan (\w+):`).FindStringSubmatch(output)[1]
}

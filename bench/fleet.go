package main

import (
	"context"
	"fmt"
	"time"

	"github.com/slipway-fleet/slipway/test/lab"
)

// crowdFigures is what one crowd has shown.
type crowdFigures struct {
	wave
	joined, reconnected           time.Duration
	cores, databaseCores, peakMiB float64
}

// measureCrowd has one join, rest, take a wave, and outlive a crash of its server. It prints what has no target.
func (b *bench) measureCrowd(ctx context.Context, size int, postgres *lab.Postgres) (f crowdFigures, _ error) {
	err := b.withCrowd(ctx, size, postgres, func(ctx context.Context, c *crowd) (err error) {
		f.joined = c.joined
		b.note("all fetch their first release and report", "%.1f s", f.joined.Seconds())
		if f.cores, f.databaseCores, err = c.rest(ctx); err != nil {
			return err
		}
		b.note("at rest: cores of the server, and of PostgreSQL", "%.3f, %.3f", f.cores, f.databaseCores)
		if f.wave, err = c.rollOut(ctx); err != nil {
			return err
		}
		b.note("one wave: planned in, and released in", "%.1f s, %.1f s", f.planned.Seconds(), f.released.Seconds())
		// Not from its exit status: that counts what this process held, with its agents, when it started the server.
		if f.peakMiB, err = residentPeak(c.Server.Process.Pid); err != nil {
			return err
		}
		f.reconnected, err = c.crash(ctx)
		b.note("all reconnect and report after kill -9", "%.1f s", f.reconnected.Seconds())
		return err
	})
	if err != nil {
		return f, fmt.Errorf("%d agents: %w", size, err)
	}
	return f, nil
}

func (b *bench) fleet(ctx context.Context, postgres *lab.Postgres) error {
	f, err := b.measureCrowd(ctx, fleetSize, postgres)
	if err != nil {
		return err
	}
	cores, page := f.cores+f.databaseCores, f.pages.percentile(99)
	b.hold("cores at rest", "%.3f", cores, "under 0.2", cores < 0.2)
	b.hold("the wave, from its start to the last report", "%.1f s", f.reported.Seconds(), "within 15", f.reported <= 15*time.Second)
	for what, other := range map[string]*probe{"write": f.writes, "report": f.reports} {
		longest := other.percentile(100)
		b.hold(fmt.Sprintf("meanwhile, the longest other %s, of %d", what, len(other.samples)), "%.0f ms", milliseconds(longest),
			"within 250", longest <= 250*time.Millisecond)
	}
	b.hold(fmt.Sprintf("meanwhile, a page of 50: 99th percentile of %d", len(f.pages.samples)), "%.0f ms", milliseconds(page),
		"within 100", page <= 100*time.Millisecond)
	b.hold("the server's peak memory", "%.0f MiB", f.peakMiB, "at most 500", f.peakMiB <= 500)
	return nil
}

func (b *bench) largeFleet(ctx context.Context, postgres *lab.Postgres) error {
	f, err := b.measureCrowd(ctx, 10*fleetSize, postgres)
	if err != nil {
		return err
	}
	cores := f.cores + f.databaseCores
	b.hold("cores at rest", "%.3f", cores, "at most 0.5", cores <= 0.5)
	b.hold("the wave, from its start to the last report", "%.1f s", f.reported.Seconds(), "within 150", f.reported <= 150*time.Second)
	b.note("meanwhile, the longest other write, and report", "%.0f ms, %.0f ms", milliseconds(f.writes.percentile(100)), milliseconds(f.reports.percentile(100)))
	b.hold("the server's peak memory", "%.0f MiB", f.peakMiB, "at most 4096", f.peakMiB <= 4096)
	return nil
}

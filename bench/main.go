// Bench measures bin/slipway against its targets, beside the tools that it
// replaces, in one run. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

const mebibyte = 1 << 20

type bench struct {
	program, dir string
	missed       int
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, only []string) (err error) {
	var b bench
	if b.program, err = filepath.Abs("bin/slipway"); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "slipway-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	parts := []part{
		{"charts", b.charts}, {"large-charts", b.largeCharts},
		{"render", b.render}, {"plan", b.plan}, {"flux", b.flux}, {"compose", b.compose}, {"agent", b.agent},
		{"sqlite", onSQLite(b.fleet)}, {"postgres", onPostgres(b.fleet)},
		{"edits-sqlite", onSQLite(b.edits)}, {"edits-postgres", onPostgres(b.edits)}, {"replicas", onPostgres(b.replicas)},
		{"addons", onSQLite(b.addons)},
		{"large-sqlite", onSQLite(b.largeFleet)}, {"large-postgres", onPostgres(b.largeFleet)},
		{"console", b.console},
	}
	if parts, err = choose(parts, only); err != nil {
		return err
	}
	fmt.Printf("%s/%s, %d cores, %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	for _, part := range parts {
		fmt.Printf("\n%s\n", part.name)
		if err := part.run(ctx); err != nil {
			return err
		}
	}
	if b.missed > 0 {
		return fmt.Errorf("targets missed: %d", b.missed)
	}
	return nil
}

// part is one benchmark.
type part struct {
	name string
	run  func(context.Context) error
}

// choose returns the parts with some names, or with no name all.
func choose(parts []part, only []string) ([]part, error) {
	var names []string
	for _, part := range parts {
		names = append(names, part.name)
	}
	for _, name := range only {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("no benchmark %q; there are %s", name, strings.Join(names, ", "))
		}
	}
	return slices.DeleteFunc(parts, func(p part) bool { return len(only) > 0 && !slices.Contains(only, p.name) }), nil
}

// note prints a figure.
func (b *bench) note(what, format string, args ...any) {
	fmt.Printf("  %-58s %s\n", what, fmt.Sprintf(format, args...))
}

// hold prints a figure beside its target.
func (b *bench) hold(what, format string, figure float64, target string, met bool) {
	verdict := "met"
	if !met {
		verdict = "MISSED"
		b.missed++
	}
	b.note(what, "%-12s %s: %s", fmt.Sprintf(format, figure), target, verdict)
}

func median(samples []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"

	"github.com/slipway-fleet/slipway/test/lab"
)

const fleetSize, largeFleetSize = 10_000, 100_000

// usage is what the runs of one command have taken in all.
type usage struct {
	command   []string
	runs      int
	wall, cpu time.Duration
	peakMiB   float64
	// quiet is for a command that is known to print warnings.
	quiet bool
}

// run runs the command some more times, with its output discarded.
func (u *usage) run(ctx context.Context, times int) error {
	for range times {
		cmd, start := exec.CommandContext(ctx, u.command[0], u.command[1:]...), time.Now()
		if !u.quiet {
			cmd.Stderr = os.Stderr
		}
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("run %s: %w", filepath.Base(u.command[0]), err)
		}
		u.runs, u.wall, u.peakMiB = u.runs+1, u.wall+time.Since(start), max(u.peakMiB, peakMiB(cmd.ProcessState))
		u.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	return nil
}

// mean returns the usage of one run.
func (u *usage) mean() usage {
	return usage{runs: 1, wall: u.wall / time.Duration(u.runs), cpu: u.cpu / time.Duration(u.runs), peakMiB: u.peakMiB}
}

// peakMiB returns the most memory that an ended process had resident. On Linux
// that is never less than what this process had when it started the other.
func peakMiB(state *os.ProcessState) float64 {
	peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS != "darwin" { // Only macOS counts bytes.
		peak *= 1024
	}
	return peak / mebibyte
}

func findHelm(ctx context.Context) (string, error) {
	if helm, err := exec.LookPath("helm"); err == nil {
		return helm, nil
	}
	programs, err := lab.Conda(ctx, "helm-4", "kubernetes-helm=4")
	if err != nil {
		return "", fmt.Errorf("put helm or micromamba on PATH: %w", err)
	}
	return filepath.Join(programs, "helm"), nil
}

func (b *bench) render(ctx context.Context) error {
	small, large, chart := filepath.Join(b.dir, "small"), filepath.Join(b.dir, "large"), filepath.Join(b.dir, "chart")
	helm, err := findHelm(ctx)
	const mostClusters = largeFleetSize - 1 // With the template, that is the limit of documents that are read together.
	if err := errors.Join(err, writeFleet(small, fleetSize, 1), writeFleet(large, mostClusters, 1), writeChart(chart)); err != nil {
		return err
	}
	few := usage{command: []string{b.program, "render", "-f", small, "-o", "json"}}
	many := usage{command: []string{b.program, "render", "-f", large, "-o", "json"}}
	asYAML := usage{command: []string{b.program, "render", "-f", small, "-o", "yaml"}}
	helms := usage{command: []string{helm, "template", chart}}
	// A shared machine's speed wanders, so the commands take turns and both fleet sizes get about the same time.
	for range 2 {
		turns := []struct {
			*usage
			times int
		}{{&few, 5}, {&asYAML, 3}, {&helms, 10}, {&many, 1}, {&helms, 10}, {&asYAML, 3}, {&few, 5}}
		for _, turn := range turns {
			if err := turn.run(ctx, turn.times); err != nil {
				return err
			}
		}
	}
	plain, err := plainPipeline(3000)
	if err != nil {
		return err
	}
	ours, scaled, theirs := few.mean(), many.mean(), helms.mean()
	each := ours.cpu / fleetSize
	cores, growth := ours.cpu.Seconds()/ours.wall.Seconds(), scaled.wall.Seconds()/ours.wall.Seconds()
	versusHelm, versusPlain := theirs.cpu.Seconds()/each.Seconds(), plain.Seconds()/each.Seconds()
	versusJSON := asYAML.mean().cpu.Seconds() / ours.cpu.Seconds()
	b.note("CPU a cluster: slipway render -o json, with validation", "%.2f ms", milliseconds(each))
	b.note("CPU a cluster: text/template, then YAML parsing", "%.2f ms", milliseconds(plain))
	b.note("CPU a cluster: helm template", "%.0f ms", milliseconds(theirs.cpu))
	b.hold("less CPU than helm", "%.0f times", versusHelm, "at least 250", versusHelm >= 250)
	b.hold("less CPU than the plain pipeline", "%.1f times", versusPlain, "at least 2", versusPlain >= 2)
	b.hold("CPU of -o yaml, against -o json", "%.2f times", versusJSON, "at most 1.5", versusJSON <= 1.5)
	b.note("10,000 clusters: time", "%.1f s", ours.wall.Seconds())
	b.hold("10,000 clusters: cores busy", "%.2f", cores, "at least 80% of all", cores >= 0.8*float64(runtime.NumCPU()))
	b.hold("10,000 clusters: peak memory", "%.0f MiB", ours.peakMiB, "at most 512", ours.peakMiB <= 512)
	b.note("100,000 clusters: time", "%.1f s", scaled.wall.Seconds())
	b.hold("100,000 clusters: time, against 10,000", "%.1f times", growth, "at most 12", growth <= 12)
	b.hold("100,000 clusters: peak memory", "%.0f MiB", scaled.peakMiB, "at most 2048", scaled.peakMiB <= 2048)
	return nil
}

// plainPipeline returns the CPU time a cluster of the usual way, in this
// process. It reads no cluster file, validates nothing and prints nothing.
func plainPipeline(clusters int) (time.Duration, error) {
	t, err := template.New("apps").Funcs(sprig.TxtFuncMap()).Parse(body)
	start := ownCPU()
	for i := 0; i < clusters && err == nil; i++ {
		var text bytes.Buffer
		err = t.Execute(&text, values(i))
		for document := range bytes.SplitSeq(text.Bytes(), []byte("\n---\n")) {
			_, invalid := yaml.YAMLToJSON(document)
			err = errors.Join(err, invalid)
		}
	}
	return (ownCPU() - start) / time.Duration(clusters), err
}

func ownCPU() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // It fails only on a bad argument.
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

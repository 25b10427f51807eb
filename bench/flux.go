package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/slipway-fleet/slipway/test/lab"
)

const fluxClusters = 1000

// writeFluxFleet gives the example's template many clusters of its five kinds. Each syncs a path of its own.
func writeFluxFleet(dir, version string) error {
	kinds := []string{"", "size: medium, tenants: true", "size: large, tenants: true, replicas: 2", "lean: true", "platform: openshift, size: medium, tenants: true"}
	var clusters strings.Builder
	for i := range fluxClusters {
		fmt.Fprintf(&clusters, "---\n{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: site-%06d}, spec: {template: {name: gitops, version: 1}, values: {flux: %s, %s}}}\n", i, version, kinds[i%len(kinds)])
	}
	return errors.Join(os.CopyFS(dir, os.DirFS("examples/flux/templates")), writeFiles(dir, map[string]string{"clusters.yaml": clusters.String()}))
}

func (b *bench) flux(ctx context.Context) error {
	manifests := lab.FluxManifests()
	if manifests == "" {
		return errors.New("set FLUX_MANIFESTS to a folder that has the releases v2.4.0 and v2.9.4, such as the cache of slipway flux import")
	}
	dir := filepath.Join(b.dir, "flux")
	old, next := filepath.Join(dir, "old"), filepath.Join(dir, "next")
	err := writeFiles(dir, map[string]string{
		"instance.yaml": "{apiVersion: fluxcd.controlplane.io/v1, kind: FluxInstance, metadata: {name: flux}, spec: {distribution: {version: 2.9.4, registry: ghcr.io/fluxcd}}}",
	})
	build := usage{command: []string{b.program, "flux", "build", "-f", filepath.Join(dir, "instance.yaml"), "--flux-manifests", manifests}}
	offline := usage{command: []string{b.program, "plan", "-f", next, "--from", old, "--flux-manifests", manifests}}
	if err := errors.Join(err, writeFluxFleet(old, "2.4.0"), writeFluxFleet(next, "2.9.4"), build.run(ctx, 10), offline.run(ctx, 3)); err != nil {
		return err
	}
	b.note("CPU: flux build, with validation", "%.0f ms", milliseconds(build.mean().cpu))
	b.holdFluxCPU("CPU: plan --from, 1,000 upgrades", offline.mean().cpu, 5*time.Second)

	site := &lab.Installation{Program: b.program, Dir: dir}
	defer site.Stop()
	if _, _, err := alone(ctx, site, "flux", "import", manifests); err != nil {
		return err
	}
	steps := []struct {
		what, fleet string
		target      time.Duration
	}{{"1,000 new clusters", old, 5 * time.Second}, {"1,000 upgrades", next, 2 * time.Second}}
	for _, step := range steps {
		before, err := databaseMiB(site)
		if err != nil {
			return err
		}
		output, cpu, err := alone(ctx, site, "plan", "-f", step.fleet)
		if err == nil {
			_, _, err = alone(ctx, site, "apply", "--plan", planID(output))
		}
		after, unread := databaseMiB(site)
		if err := errors.Join(err, unread); err != nil {
			return err
		}
		b.holdFluxCPU("CPU of the server: plan "+step.what, cpu, step.target)
		b.hold("  the database grows, with their release", "%.1f MiB", after-before, "under 20", after-before < 20)
	}
	return nil
}

func (b *bench) holdFluxCPU(what string, cpu, target time.Duration) {
	b.hold(what, "%.1f s", cpu.Seconds(), fmt.Sprint("under ", target.Seconds()), cpu < target)
}

// alone starts a server for one command, and returns all the CPU time that the server has taken.
func alone(ctx context.Context, site *lab.Installation, args ...string) (output string, cpu time.Duration, err error) {
	if err := site.Start(ctx); err != nil {
		return "", 0, err
	}
	output, err = site.Run(ctx, args...)
	site.Server.Stop()
	return output, site.Server.ProcessState.UserTime() + site.Server.ProcessState.SystemTime(), err
}

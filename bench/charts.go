package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/slipway-fleet/slipway/test/lab"
)

const chartClusters, largeChartClusters = 40, 1000

// writeChartFleet gives clusters a template of public charts. In version 2, cert-manager is newer.
func writeChartFleet(dir string, charts []lab.PublicChart, clusters, version int) error {
	if lab.ChartsFolder() == "" {
		return errors.New("set REAL_CHARTS to a folder that has the ten charts of test/lab/charts.go, each as NAME-VERSION.tgz")
	}
	files := map[string]string{}
	var groups, namespaces []string
	for _, chart := range charts {
		archive := chart.Archive(0)
		if chart.Name == "cert-manager" {
			archive = chart.Archive(version - 1)
		}
		packed, err := os.ReadFile(filepath.Join(lab.ChartsFolder(), archive))
		if err != nil {
			return err
		}
		files[archive] = string(packed)
		const group = "{name: %s, chart: {file: %s, namespace: %s}, body: %q, dependsOn: [namespaces]}"
		groups = append(groups, fmt.Sprintf(group, chart.Name, archive, chart.Namespace, chart.Values(`"{{ .ClusterName }}"`)))
		if chart.Namespace != "kube-system" {
			namespaces = append(namespaces, "{apiVersion: v1, kind: Namespace, metadata: {name: "+chart.Namespace+"}}")
		}
	}

	const template = "{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: baseline}, spec: {version: %d, groups: [{name: namespaces, body: %q}, %s]}}"
	const cluster = "{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: site-%d}, spec: {template: {name: baseline, version: %d}, kubernetesVersion: 1.34.0}}"
	documents := []string{fmt.Sprintf(template, version, strings.Join(namespaces, "\n---\n"), strings.Join(groups, ", "))}
	for i := range clusters {
		documents = append(documents, fmt.Sprintf(cluster, i, version))
	}
	files["fleet.yaml"] = strings.Join(documents, "\n---\n")
	return writeFiles(dir, files)
}

// helmTemplates returns a command for each public chart, with the values of one cluster.
func (b *bench) helmTemplates(ctx context.Context) ([]*usage, error) {
	helm, err := findHelm(ctx)
	if err != nil {
		return nil, err
	}
	var commands []*usage
	for _, chart := range lab.PublicCharts() {
		values := chart.Name + "-values.yaml"
		if err := writeFiles(b.dir, map[string]string{values: chart.Values("site-0")}); err != nil {
			return nil, err
		}
		commands = append(commands, &usage{command: []string{
			helm, "template", chart.Name, filepath.Join(lab.ChartsFolder(), chart.Archive(0)), "--namespace", chart.Namespace,
			"--values", filepath.Join(b.dir, values), "--kube-version", "1.34.0", "--include-crds",
		}})
	}
	return commands, nil
}

// chartStep is what one plan has taken, on a server that has just started.
type chartStep struct {
	wall, cpu time.Duration
	peakMiB   float64
}

// planCharts plans the creation of a fleet and releases it, then plans no change, and then a newer cert-manager.
// It calls between before each plan.
func (b *bench) planCharts(ctx context.Context, clusters int, between func() error) (steps [3]chartStep, _ error) {
	dir := filepath.Join(b.dir, fmt.Sprint("charts-", clusters))
	before, after := filepath.Join(dir, "before"), filepath.Join(dir, "after")
	for version, fleet := range []string{before, after} {
		if err := writeChartFleet(fleet, lab.PublicCharts(), clusters, version+1); err != nil {
			return steps, err
		}
	}
	site := &lab.Installation{Program: b.program, Dir: dir}
	defer site.Stop()
	for i, plan := range []struct{ fleet, says string }{{before, "ConfigMap"}, {before, "No changes."}, {after, "cert-manager"}} {
		if err := between(); err != nil {
			return steps, err
		}
		output, err := steps[i].measure(ctx, site, plan.fleet)
		if err != nil {
			return steps, err
		}
		if !strings.Contains(output, plan.says) {
			return steps, fmt.Errorf("the plan does not say %q: %s", plan.says, output)
		}
		if i > 0 {
			continue
		}
		if _, _, err := alone(ctx, site, "apply", "--plan", planID(output)); err != nil {
			return steps, err
		}
	}
	return steps, nil
}

func (s *chartStep) measure(ctx context.Context, site *lab.Installation, fleet string) (string, error) {
	if err := site.Start(ctx); err != nil {
		return "", err
	}
	start, used := time.Now(), cpuOf(site.Server.Process.Pid)
	output, err := site.Run(ctx, "plan", "-f", fleet)
	s.wall, s.cpu = time.Since(start), time.Duration((cpuOf(site.Server.Process.Pid)-used)*float64(time.Second))
	site.Server.Stop()
	s.peakMiB = peakMiB(site.Server.ProcessState)
	return output, err
}

func (b *bench) charts(ctx context.Context) error {
	helms, err := b.helmTemplates(ctx)
	if err != nil {
		return err
	}
	runHelm := func() error {
		for _, helm := range helms {
			if err := helm.run(ctx, 3); err != nil {
				return err
			}
		}
		return nil
	}
	steps, err := b.planCharts(ctx, chartClusters, runHelm)
	if err != nil {
		return err
	}

	var theirs time.Duration
	for _, helm := range helms {
		theirs += helm.mean().cpu
	}
	b.note("CPU a cluster: helm template of ten charts", "%.2f s", theirs.Seconds())
	for i, step := range []struct {
		what   string
		target float64
	}{{"create", 10}, {"no change", 200}, {"one chart newer", 80}} {
		ratio := chartClusters * theirs.Seconds() / steps[i].cpu.Seconds()
		b.note("40 clusters, "+step.what+": CPU of the server", "%.2f s", steps[i].cpu.Seconds())
		b.hold("  less CPU than helm", "%.1f times", ratio, fmt.Sprintf("at least %.0f", step.target), ratio >= step.target)
	}
	return b.coldCharts(ctx, helms)
}

// coldCharts renders one cluster with one of the largest charts.
func (b *bench) coldCharts(ctx context.Context, helms []*usage) error {
	for i, chart := range lab.PublicCharts() {
		if !slices.Contains([]string{"kube-prometheus-stack", "kyverno", "argo-cd", "cilium"}, chart.Name) {
			continue
		}
		dir := filepath.Join(b.dir, chart.Name)
		if err := writeChartFleet(dir, []lab.PublicChart{chart}, 1, 1); err != nil {
			return err
		}
		ours, theirs := usage{command: []string{b.program, "render", "-f", dir, "-o", "json"}, quiet: true}, usage{command: helms[i].command}
		for range 5 {
			if err := errors.Join(ours.run(ctx, 1), theirs.run(ctx, 1)); err != nil {
				return err
			}
		}
		ratio := ours.cpu.Seconds() / theirs.cpu.Seconds()
		b.note("CPU from cold: "+chart.Name, "%.2f s", ours.mean().cpu.Seconds())
		b.hold("  against helm template", "%.2f times", ratio, "at most 1.5", ratio <= 1.5)
	}
	return nil
}

func (b *bench) largeCharts(ctx context.Context) error {
	steps, err := b.planCharts(ctx, largeChartClusters, func() error { return nil })
	if err != nil {
		return err
	}
	create, same, newer := steps[0], steps[1], steps[2]
	b.note("1,000 clusters, create: time", "%.0f s", create.wall.Seconds())
	b.hold("  the server's peak memory", "%.0f MiB", create.peakMiB, "at most 1536", create.peakMiB <= 1536)
	b.hold("1,000 clusters, no change: time", "%.1f s", same.wall.Seconds(), "at most 3", same.wall <= 3*time.Second)
	b.hold("1,000 clusters, one chart newer: time", "%.1f s", newer.wall.Seconds(), "at most 10", newer.wall <= 10*time.Second)
	return nil
}

package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/test/lab"
)

const addonClusters, manyAddons, addonRounds = 1000, 20, 5

// addons compares the cost of moving an add-on to a new version where it is the only one with that where it is one of many.
func (b *bench) addons(ctx context.Context, postgres *lab.Postgres) error {
	var sites [2]*site
	for i, count := range []int{1, manyAddons} {
		s, err := b.startSite(ctx, postgres)
		if err != nil {
			return err
		}
		defer s.close()
		if err := fillWithAddons(ctx, s, count); err != nil {
			return err
		}
		sites[i] = s
	}

	var cpu, wall [2][]time.Duration
	for round := range addonRounds {
		for i, s := range sites {
			start, used := time.Now(), cpuOf(s.Server.Process.Pid)
			if err := upgradeAddon(ctx, s, 2+round); err != nil {
				return err
			}
			wall[i] = append(wall[i], time.Since(start))
			cpu[i] = append(cpu[i], time.Duration((cpuOf(s.Server.Process.Pid)-used)*float64(time.Second)))
		}
	}
	alone, beside := median(cpu[0]).Seconds(), median(cpu[1]).Seconds()
	b.note("one add-on on 1,000 clusters: alone, and as one of 20", "%.2f s, %.2f s", median(wall[0]).Seconds(), median(wall[1]).Seconds())
	b.note("  the server's CPU time", "%.2f s, %.2f s", alone, beside)
	b.hold("  times its CPU time alone", "%.2f", beside/alone, "at most 1.5", beside/alone <= 1.5)
	return nil
}

// addonTemplate has the objects of a small controller, which differ from cluster to cluster. Each version has another image.
func addonTemplate(name string, version int) string {
	body := fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: main, namespace: %[1]s}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: main, namespace: %[1]s}, data: {cluster: '{{ .dc_clusterUUID }}'} }
---
{apiVersion: v1, kind: Service, metadata: {name: main, namespace: %[1]s}, spec: {selector: {app: main}, ports: [{port: 80}]} }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: main, namespace: %[1]s}
spec:
  selector: {matchLabels: {app: main} }
  template:
    metadata: {labels: {app: main} }
    spec: {containers: [{name: main, image: 'example.org/%[1]s:%[2]d.0.0'}]}
`, name, version)
	const template = "{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: %s}, spec: {version: %d, groups: [{name: main, body: %q}]}}"
	return fmt.Sprintf(template, name, version, body)
}

// fillWithAddons makes the clusters, and then gives all of them one add-on after the other.
func fillWithAddons(ctx context.Context, s *site, count int) error {
	const cluster = "{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: site-%04d}, spec: {template: {name: base, version: 1}}}"
	const addon = "{apiVersion: slipway.dev/v1, kind: Addon, metadata: {name: %s}, spec: {template: {name: %[1]s, version: 1}, selector: {}}}"
	documents := []string{addonTemplate("base", 1)}
	for i := range addonClusters {
		documents = append(documents, fmt.Sprintf(cluster, i))
	}
	if err := s.apply(ctx, strings.Join(documents, "\n---\n")); err != nil {
		return err
	}
	for i := range count {
		name := fmt.Sprint("addon-", i)
		files := []v1.File{{Name: "addon.yaml", Content: []byte(addonTemplate(name, 1) + "\n---\n" + fmt.Sprintf(addon, name))}}
		if err := releaseToAll(ctx, s, v1.Change{Files: files}); err != nil {
			return fmt.Errorf("install %s: %w", name, err)
		}
	}
	return nil
}

// upgradeAddon publishes a version of the first add-on, and moves every cluster to it.
func upgradeAddon(ctx context.Context, s *site, version int) error {
	if err := s.apply(ctx, addonTemplate("addon-0", version)); err != nil {
		return err
	}
	return releaseToAll(ctx, s, v1.Change{Addon: &v1.AddonChange{Name: "addon-0", Version: version}})
}

// releaseToAll plans a change, stores the plan, and releases it in one wave.
func releaseToAll(ctx context.Context, s *site, change v1.Change) error {
	planned, err := s.admin.Plans().Propose(ctx, change)
	if err != nil {
		return err
	}
	started, err := s.admin.Plans().Start(ctx, planned.ID, v1.StartOptions{Emergency: true})
	if err == nil && len(started.Released) != addonClusters {
		return fmt.Errorf("plan %s has reached %d clusters", planned.ID, len(started.Released))
	}
	return err
}

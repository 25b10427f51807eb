package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/test/lab"
)

const (
	otherRecords, otherVersions = 50_000, 30
	// largeBodyObjects makes a version of about a megabyte.
	largeBodyObjects = 1000
	editRounds       = 61
)

// edits compares the cost of an edit on a server that has little else with that on one that has many records and large versions.
// They are in the same catalog and of the same template as what is edited.
func (b *bench) edits(ctx context.Context, postgres *lab.Postgres) error {
	var sites [2]*site
	for i := range sites {
		s, err := b.startSite(ctx, postgres)
		if err != nil {
			return err
		}
		defer s.close()
		if err := fillForEdits(ctx, s, i*otherRecords, i*otherVersions); err != nil {
			return err
		}
		sites[i] = s
	}
	for _, edit := range []struct {
		what string
		run  func(context.Context, *site, int) error
	}{{"cluster", editCluster}, {"record", editRecord}} {
		var samples [2][]time.Duration
		for round := range editRounds {
			for i, s := range sites {
				start := time.Now()
				if err := edit.run(ctx, s, round); err != nil {
					return err
				}
				samples[i] = append(samples[i], time.Since(start))
			}
		}
		alone, beside := median(samples[0]), median(samples[1])
		b.note("an edit of one "+edit.what+": alone, and beside the rest", "%.1f ms, %.1f ms", milliseconds(alone), milliseconds(beside))
		ratio := beside.Seconds() / alone.Seconds()
		b.hold("  times its cost alone", "%.2f", ratio, "at most 1.5", ratio <= 1.5)
	}
	return nil
}

func hostedTemplate(version, objects int) string {
	body := "{apiVersion: v1, kind: ConfigMap, metadata: {name: main, namespace: default}, data: {host: '{{ .host.ip }}', note: '{{ .note }}'} }\n"
	for i := range objects {
		body += fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d, namespace: default}, data: {text: %s}}\n", i, strings.Repeat(rand.Text(), 40))
	}
	return fmt.Sprintf(`{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: hosted}, spec: {version: %d, groups: [{name: main, body: %q}],
  parameters: [{key: host, catalog: machines, autoselect: true}, {key: note, type: string}]}}`, version, body)
}

func fillForEdits(ctx context.Context, s *site, records, versions int) error {
	var catalog strings.Builder
	catalog.WriteString("apiVersion: slipway.dev/v1\nkind: Catalog\nmetadata: {name: machines}\n")
	catalog.WriteString("spec:\n  fields: [{key: ip, type: string, unique: true}]\n  records:\n")
	for i := range 1 + records {
		fmt.Fprintf(&catalog, "  - {name: m%d, values: {ip: 10.0.%d.%d}}\n", i, i/256, i%256)
	}
	if err := s.apply(ctx, catalog.String()+"---\n"+hostedTemplate(1, 0)); err != nil {
		return err
	}
	for i := range versions {
		if err := s.apply(ctx, hostedTemplate(2+i, largeBodyObjects)); err != nil {
			return err
		}
	}
	return editCluster(ctx, s, -1)
}

func editCluster(ctx context.Context, s *site, round int) error {
	const cluster = `{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: a}, spec: {template: {name: hosted, version: 1}, values: {note: n%d}}}`
	return s.apply(ctx, fmt.Sprintf(cluster, round))
}

// editRecord changes the one that the cluster has.
func editRecord(ctx context.Context, s *site, round int) error {
	values, err := v1.NewNode(map[string]string{"ip": fmt.Sprint("10.1.0.", round)})
	if err != nil {
		return err
	}
	edits := &v1.RecordEdits{Catalog: "machines", Change: []v1.Record{{Name: "m0", Values: values}}}
	p, err := s.admin.Plans().Propose(ctx, v1.Change{Records: edits, Then: v1.ThenStart})
	if err == nil && len(p.Released) != 1 {
		return fmt.Errorf("the edit of a record has reached %d clusters", len(p.Released))
	}
	return err
}

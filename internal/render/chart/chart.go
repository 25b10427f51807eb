// Package chart renders Helm charts as Helm does, and gives them what
// Slipway's own templates have: the same output every time, limits, errors at a
// line, and secrets that stay marked.
package chart

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/parallel"
)

// Limits on one chart with its subcharts, each counted once for each of its aliases.
const (
	MaxBytes  = 64 << 20
	MaxCharts = 500
)

var errTooLarge = fmt.Errorf("it exceeds the limit of %d MiB and %d subcharts", MaxBytes>>20, MaxCharts)

// Info describes a chart.
type Info struct {
	Name, Version, AppVersion, Description string
	// Random is true if its templates call a function whose result differs from cluster to cluster.
	Random bool
	Mentions
	// Size is about how many bytes it takes in memory.
	Size int
}

// Chart is a loaded chart. It is safe for concurrent use.
type Chart struct {
	Info
	// Defaults is the text of its values.yaml.
	Defaults string

	// origin is the chart's folder or archive, which is the prefix of the files in positions.
	origin string
	helm   *helm.Chart
	files  int
	// layoutSize is about how many bytes the merged values and the contexts of one layout take.
	layoutSize int
	// functions are the names of those that its templates may call.
	functions map[string]any
	// programs are keyed by the files that they were made from, and schemas by their own text.
	programs map[*common.File]*program
	numbered []*program
	schemas  map[string]*valuesSchema

	renders   parallel.Memo[*Output]
	layouts   parallel.Memo[*layout]
	texts     parallel.Memo[*program]
	documents parallel.Memo[parsed]
}

// Load reads an archive as helm package makes it. It returns nil if there are errors.
func Load(packed []byte, origin string) (*Chart, v1.Problems) {
	var counted contents
	loaded, err := load(packed, &counted)
	if err != nil {
		return nil, v1.Problems{v1.NewProblem(v1.Position{File: origin}, "chart", "invalid chart: %v", err)}
	}
	c := &Chart{
		Info: Info{
			Name: loaded.Name(), Version: loaded.Metadata.Version,
			AppVersion: loaded.AppVersion(), Description: loaded.Metadata.Description, Size: counted.size(),
		},
		origin: origin, helm: loaded, files: counted.files, functions: functionNames(),
		programs: map[*common.File]*program{}, schemas: map[string]*valuesSchema{},
	}
	withAliases, _ := expanded(loaded)
	c.layouts.Limit, c.layoutSize = maxLayoutBytes, withAliases+counted.nodes*bytesPerNode
	if i := slices.IndexFunc(loaded.Raw, func(f *common.File) bool { return f.Name == "values.yaml" }); i >= 0 {
		c.Defaults = string(loaded.Raw[i].Data)
	}
	problems := c.prepare(loaded)
	if problems.Failed() {
		return nil, problems
	}
	return c, problems
}

func load(packed []byte, counted *contents) (*helm.Chart, error) {
	files, err := archive.LoadArchiveFiles(bytes.NewReader(packed))
	if err != nil {
		return nil, fmt.Errorf("it is not a .tgz as helm package makes it: %w", err)
	}
	if err := measure(files, counted, new(MaxBytes), new(MaxCharts)); err != nil {
		return nil, err
	}
	loaded, err := loader.LoadFiles(files)
	if err != nil {
		return nil, err
	}
	size, charts := expanded(loaded)
	switch {
	case size > MaxBytes || charts > MaxCharts:
		return nil, errTooLarge
	case loaded.Metadata.Type == "library":
		return nil, errors.New("it is a library, which only other charts can use")
	}
	for _, needed := range loaded.Metadata.Dependencies {
		if !slices.ContainsFunc(loaded.Dependencies(), func(sub *helm.Chart) bool { return sub.Name() == needed.Name }) {
			return nil, fmt.Errorf("it depends on %s, which is not in its charts folder; run helm dependency build",
				needed.Name)
		}
	}
	return loaded, nil
}

// measure opens the archives of subcharts before Helm does, because Helm limits each of them but not their sum.
func measure(files []*archive.BufferedFile, counted *contents, bytesLeft, archivesLeft *int) error {
	for _, file := range files {
		*bytesLeft -= len(file.Data)
		if *bytesLeft < 0 || *archivesLeft < 0 {
			return errTooLarge
		}
		if err := counted.add(file); err != nil {
			return err
		}
		if strings.HasPrefix(file.Name, "charts/") && path.Ext(file.Name) == ".tgz" {
			*archivesLeft--
			inner, _ := archive.LoadArchiveFiles(bytes.NewReader(file.Data)) // Helm reports it, if it is a subchart.
			if err := measure(inner, counted, bytesLeft, archivesLeft); err != nil {
				return err
			}
		}
	}
	return nil
}

// expanded returns the size of a chart, and how many it holds, once every alias has become a copy.
func expanded(c *helm.Chart) (size, charts int) {
	for _, f := range c.Raw {
		if !strings.HasPrefix(f.Name, "charts/") {
			size += len(f.Data)
		}
	}
	for _, sub := range c.Dependencies() {
		copies := 0
		for _, needed := range c.Metadata.Dependencies {
			if needed.Name == sub.Name() {
				copies++
			}
		}
		subSize, subCharts := expanded(sub)
		size = min(size+max(copies, 1)*subSize, MaxBytes+1)
		charts = min(charts+max(copies, 1)*(subCharts+1), MaxCharts+1)
	}
	return size, charts
}

// prepare instruments the templates of a chart and its subcharts, and compiles their schemas.
func (c *Chart) prepare(part *helm.Chart) (problems v1.Problems) {
	for _, file := range part.Templates {
		at := c.position(path.Join(part.ChartFullPath(), file.Name))
		p := c.instrument(string(file.Data))
		p.file, p.name = at.File, mainName+strconv.Itoa(len(c.numbered))
		c.programs[file], c.numbered = p, append(c.numbered, p)
		_, isSyntax := errors.AsType[syntaxError](p.err)
		if p.err != nil && (part.IsRoot() || !isSyntax) { // As in Helm, a subchart's syntax matters only once that is switched on.
			problems = append(problems, p.explain(p.err))
		}
		c.Size += p.size
		c.Random = c.Random || p.random
	}
	for _, file := range part.Raw { // tpl can run any of them.
		if path.Ext(file.Name) != ".md" && !strings.HasPrefix(file.Name, "crds/") && !strings.HasPrefix(file.Name, "charts/") {
			c.Mentions = c.With(file.Data)
		}
	}
	if part.Schema != nil {
		compiled, found := compileSchema(part.Schema, c.position(path.Join(part.ChartFullPath(), "values.schema.json")))
		c.schemas[string(part.Schema)] = compiled
		problems.Merge(found)
	}
	// The loader returns them in random order.
	subcharts := slices.SortedFunc(slices.Values(part.Dependencies()), func(a, b *helm.Chart) int {
		return cmp.Or(cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.Metadata.Version, b.Metadata.Version))
	})
	part.SetDependencies(subcharts...)
	for _, sub := range subcharts {
		problems.Merge(c.prepare(sub))
	}
	return problems
}

// position turns Helm's name for a file, which starts with the chart's, into the user's.
func (c *Chart) position(name string) v1.Position {
	return v1.Position{File: c.origin + strings.TrimPrefix(name, c.Name)}
}

// editable copies as much of a chart as Helm changes when it switches subcharts on and off.
func editable(c *helm.Chart) *helm.Chart {
	metadata := *c.Metadata
	metadata.Dependencies = slices.Clone(metadata.Dependencies)
	for i, needed := range metadata.Dependencies {
		metadata.Dependencies[i] = new(*needed)
	}
	copied := *c
	copied.Metadata = &metadata
	copied.SetDependencies()
	for _, sub := range c.Dependencies() {
		copied.AddDependency(editable(sub))
	}
	return &copied
}

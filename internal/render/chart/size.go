package chart

import (
	"bytes"
	"fmt"
	"path"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"

	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Limits on what is parsed for one chart with its subcharts. A small archive can unpack to text that takes gigabytes to
// parse.
const (
	maxSettingNodes  = 1_000_000
	maxTemplateWords = 2_000_000
	maxFileLines     = 2_000_000
	maxPrintedNodes  = 3_000_000
	bytesPerNode     = 64
	// bytesPerTemplateNode includes the probes around it.
	bytesPerTemplateNode = 400
)

var errTooMuchPrinted = fmt.Errorf("the chart's objects exceed the limit of %d keys and values", maxPrintedNodes)

// contents counts the files of an archive before Helm parses any.
type contents struct{ files, bytes, nodes, words int }

// size returns about how much memory the loaded chart takes.
func (c *contents) size() int { return c.bytes + c.nodes*bytesPerNode }

func (c *contents) add(file *archive.BufferedFile) error {
	c.files++
	c.bytes += len(file.Data)
	switch path.Base(file.Name) {
	case "Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock", "values.yaml", "values.schema.json":
		if !addNodes(&c.nodes, string(file.Data), maxSettingNodes) {
			return fmt.Errorf("%s: the chart's values, schemas and metadata exceed the limit of %d keys and values",
				file.Name, maxSettingNodes)
		}
	}
	if strings.Contains("/"+file.Name, "/templates/") {
		c.words += countWords(string(file.Data))
	}
	switch {
	case c.words > maxTemplateWords:
		return fmt.Errorf("%s: the chart's templates exceed the limit of %d words", file.Name, maxTemplateWords)
	case bytes.Count(file.Data, []byte("\n")) > maxFileLines:
		return fmt.Errorf("%s exceeds the limit of %d lines", file.Name, maxFileLines)
	}
	return nil
}

// addNodes adds the nodes of a YAML text, with its aliases expanded, to total. It reports whether that is within limit.
func addNodes(total *int, text string, limit int) bool {
	*total += tree.EstimateNodes(text)
	if *total > limit {
		return false
	}
	*total += tree.AliasedNodes(text)
	return *total <= limit
}

// countWords estimates an upper bound for the nodes that the template parser makes of a text.
func countWords(text string) (words int) {
	for i := range len(text) {
		c := text[i]
		if c == '(' || c == '|' || c > ' ' && (i == 0 || text[i-1] <= ' ') {
			words++
		}
	}
	return words
}

// admitPrinted counts a document before it is parsed. It reports whether the render goes on.
func (r *run) admitPrinted(name, text string) bool {
	before := r.printedNodes
	err := errTooMuchPrinted
	if addNodes(&r.printedNodes, text, maxPrintedNodes) {
		err = r.meter.Parse(r.printedNodes - before)
	}
	if err == nil {
		return true
	}
	r.exceeded = err
	r.problems.Add(r.chart.position(name), "chart", "%v", r.exceeded)
	return false
}

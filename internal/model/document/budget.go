package document

import (
	"sync/atomic"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

const (
	// MaxRequestNodes bounds the keys and values in the files of one request to a server.
	MaxRequestNodes = 4_000_000
	// Limits on the documents that are decoded together, and on what is reported of them.
	maxDocuments, maxMistakes = 100_000, 100_000
	// bytesPerAlias is how much text earns one more node made by aliases, so that many files can each use a few.
	bytesPerAlias = 4
)

// Budget holds the files that are read together to one set of limits. It is safe for concurrent use.
type Budget struct {
	// MaxNodes bounds their keys and values, unless it is zero.
	MaxNodes int64

	nodes, aliased, earned atomic.Int64
}

// ParseRequest is Parse for the only file of a request to a server.
func ParseRequest(file string, saved []byte) ([]*v1.Node, v1.Problems) {
	return (&Budget{MaxNodes: MaxRequestNodes}).Parse(file, saved)
}

// admit counts a file before it is parsed, since a parser takes hundreds of bytes for each node.
func (b *Budget) admit(file, text string) (problems v1.Problems) {
	at := v1.Position{File: file, Line: 1}
	b.earned.Add(int64(len(text) / bytesPerAlias))
	switch {
	case b.MaxNodes == 0:
	case b.nodes.Add(int64(tree.EstimateNodes(text))) > b.MaxNodes:
		problems.Add(at, "", "the request's files exceed the limit of %d keys and values; send fewer at a time", b.MaxNodes)
	case tree.LongestFlowList(text) > tree.MaxItems:
		problems.Add(at, "", "a list exceeds the limit of %d items", tree.MaxItems)
	}
	return problems
}

// aliasCounter counts the nodes that aliases make in one file, and in all files of its budget.
type aliasCounter struct {
	budget *Budget
	own    atomic.Int64
}

// Add returns the higher of the two counts.
func (c *aliasCounter) Add(nodes int64) int64 {
	earned := c.budget.earned.Load()
	if c.budget.MaxNodes > 0 {
		earned = min(earned, c.budget.MaxNodes-tree.MaxAliasNodes)
	}
	return max(c.own.Add(nodes), c.budget.aliased.Add(nodes)-earned)
}

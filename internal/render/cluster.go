package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/document"
	"github.com/slipway-fleet/slipway/internal/engine"
	"github.com/slipway-fleet/slipway/internal/form"
	"github.com/slipway-fleet/slipway/internal/inventory"
	"github.com/slipway-fleet/slipway/internal/problem"
)

// Spec is all that is stored about what a cluster should be: what its user
// wrote, and beside that what was chosen and generated for it.
type Spec struct {
	Name      string               `json:"name"`
	Labels    map[string]string    `json:"labels,omitempty"`
	Template  document.TemplateRef `json:"template"`
	Approval  string               `json:"approval,omitempty"`
	Groups    []document.Group     `json:"groups,omitempty"`
	Answers   form.Answers         `json:"answers,omitempty"`
	Generated map[string]Generated `json:"generated,omitempty"`
	// Records is a digest of the chosen records as they were when it was rendered.
	Records string `json:"records,omitempty"`
}

// Manual reports whether every change to the cluster waits for approval.
func (s *Spec) Manual() bool { return s != nil && s.Approval == "manual" }

// Document returns the cluster as its user would write it, with passwords masked.
func (s *Spec) Document() *document.Cluster {
	return &document.Cluster{
		Header: document.NewHeader("Cluster", s.Name, s.Labels),
		Spec:   document.ClusterSpec{Template: s.Template, Approval: s.Approval, Values: s.Answers.Written(), Groups: s.Groups},
	}
}

// Cluster is one cluster of a Fleet.
type Cluster struct {
	// Prior is the stored spec, and nil for a new cluster.
	Prior *Spec
	Spec  Spec
	// Version is nil if the template is unknown.
	Version *Version
	// Claims are the records and unique values that the spec needs.
	Claims []inventory.Claim

	fleet *Fleet
	at    problem.Position
	// written and input are let go once the cluster is settled: they are most of a large fleet's memory.
	written  *document.Cluster
	input    form.Input
	groups   []section
	problems problem.List
}

func (c *Cluster) readValues() {
	doc := c.written
	c.Spec = Spec{Name: doc.Metadata.Name, Labels: doc.Metadata.Labels, Template: doc.Spec.Template, Groups: doc.Spec.Groups}
	if doc.Spec.Approval != "auto" {
		c.Spec.Approval = doc.Spec.Approval
	}
	ref := doc.Spec.Template
	if c.Version = c.fleet.version(ref); c.Version == nil {
		if ref.Name != "" && (ref.Version != 0 || doc.Problems == nil) {
			c.problems.Add(doc.At("spec", "template"), "spec.template", "%s", c.fleet.unknownTemplate(ref))
		}
		return
	}
	driver := cmp.Or(c.Version.Document.Spec.Infrastructure.Driver, "attach")
	if drivers := c.fleet.env.Drivers; drivers != nil && !slices.Contains(drivers, driver) {
		c.problems.Add(doc.At("spec", "template"), "spec.template", "%s needs the driver %s, which this server does not have; it has %s", ref, driver, strings.Join(drivers, ", "))
	}
	steps := c.fleet.migrations(ref)
	c.input = form.Input{At: doc.At("spec", "values"), Placeholder: c.fleet.standIn()}
	var problems problem.List
	c.input.Values, problems = c.Version.Schema.Modernise(doc.Spec.Values, steps)
	c.problems.Merge(problems)
	if c.Prior != nil {
		c.input.Prior, c.input.Upgrade = c.Prior.Answers, c.Prior.Template.Name == ref.Name && c.Prior.Template.Version <= ref.Version
		for _, step := range steps {
			if c.Prior.Template.Name == ref.Name && step.From >= c.Prior.Template.Version {
				c.input.Prior = step.Migrate(c.input.Prior)
			}
		}
	}
	c.Spec.Answers, problems = c.Version.Schema.Fill(c.input)
	c.problems.Merge(problems)
	if len(doc.Spec.Groups) > 0 && !c.Version.Problems.Failed() {
		earlier := slices.Concat(c.Version.infrastructure, c.Version.groups)
		c.groups = c.Version.compileGroups(doc.Spec.Groups, earlier, engine.NewChecker(c.Version.root), &c.problems)
	}
}

// settle does what has to wait until every cluster's named choices are known.
func (c *Cluster) settle(ledger *inventory.Ledger) {
	if c.Version != nil {
		c.chooseRecords(ledger)
		c.problems.Merge(c.Version.Schema.CheckImmutable(c.input, c.Spec.Answers, c.problems))
		c.Spec.Records = DigestRecords(c.Spec.Answers, c.fleet.Catalogs, c.fleet.env.Key)
		if !c.problems.Failed() && !c.Version.Problems.Failed() {
			c.generate(c.fleet.env.Rotate[c.Spec.Name])
		}
	}
	c.problems = slices.Concat(c.written.Problems, c.problems.Of(c.Spec.Name))
	c.written, c.input = nil, form.Input{}
}

// Problems returns what is wrong before anything is rendered, with the errors
// of the template and catalogs that the cluster needs.
func (c *Cluster) Problems() problem.List {
	problems := slices.Clone(c.problems)
	if c.Version == nil {
		return problems
	}
	problems.Merge(c.Version.Problems.Errors())
	for _, p := range c.Version.Schema.Params {
		if catalog := c.fleet.Catalogs[p.Catalog]; catalog != nil && catalog.Problems.Failed() {
			problems = append(problems, catalog.Problems.Errors()[0]) // The rest are the fleet's to report, once.
		}
	}
	return problems
}

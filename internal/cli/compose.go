package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/xcrd"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/folder"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/function"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/plan/explain"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// addFunctions adds the flags for the composition functions that are not built in.
func addFunctions(cmd *cobra.Command) func() (map[string]compose.Function, error) {
	var config function.Config
	cmd.Flags().StringToStringVar(&config.Addresses, "function", nil, "NAME=HOST:PORT of a function that is called over gRPC; may repeat")
	cmd.Flags().StringVar(&config.Certificates, "function-certs", "", "a folder with ca.crt, tls.crt and tls.key, for mutual TLS with functions")
	cmd.Flags().BoolVar(&config.Plain, "plain-grpc", false, "allow a function that is not on loopback to be called without TLS")
	cmd.Flags().DurationVar(&config.Timeout, "function-timeout", 10*time.Second, "how long one call of a function may take")
	return func() (map[string]compose.Function, error) { return function.Connect(cmd.Context(), config) }
}

// composeOptions is the flags of the compose command.
type composeOptions struct {
	xrd, environment, from   string
	observed, required       []string
	trace, results, exitCode bool
	explain.Options
	format *format

	cmd      *cobra.Command
	problems v1.Problems
}

func composeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compose XR COMPOSITION",
		Short: "Print what a Composition makes of an XR, as crossplane render does",
		Long: `Print what a Composition makes of an XR, as crossplane render does, with no cluster and no Docker.

patch-and-transform, go-templating and auto-ready are built in. XR may be a folder of them. With --from,
it prints instead what changes for each XR from that older Composition, grouped, with Secrets hidden.`,
		Example: `  slipway compose xr.yaml composition.yaml --xrd xrd.yaml
  slipway compose xr.yaml composition.yaml --observed observed.yaml --trace
  slipway compose buckets/ composition.yaml --from old/composition.yaml`,
		Args: arguments(2, 2),
	}
	c := &composeOptions{cmd: cmd, format: addFormat(cmd, "text", "json", "markdown")}
	flags := cmd.Flags()
	functions := addFunctions(cmd)
	flags.StringVar(&c.xrd, "xrd", "", "the XRD, which gives each XR its defaults and validates it")
	flags.StringArrayVar(
		&c.observed,
		"observed",
		nil,
		"a file or folder of the composed resources that exist, and their connection Secrets; may repeat",
	)
	flags.StringArrayVar(&c.required, "required", nil, "a file or folder of the resources and Secrets that functions may ask for; may repeat")
	flags.StringVar(&c.environment, "environment", "", "a file with the environment that the pipeline starts from")
	flags.StringVar(&c.from, "from", "", "print the plan from this older Composition")
	flags.BoolVar(&c.trace, "trace", false, "tell in comments which step and patch has set each field")
	flags.BoolVarP(&c.results, "include-function-results", "r", false, "also print the functions' remarks, as documents of kind Result")
	flags.BoolVar(&c.exitCode, "exit-code", false, "with --from, exit with 2 if anything changes")
	addFull(cmd, &c.Options)
	cmd.MarkFlagsMutuallyExclusive("from", "trace")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if c.from == "" && (c.exitCode || flags.Changed("output")) {
			return errors.New("--output and --exit-code are for the plan that --from prints")
		}
		remote, err := functions()
		if err != nil {
			return err
		}
		next := c.pipeline(args[1], remote)
		old := c.pipeline(c.from, remote)
		files := compose.Files{
			Composites:  c.read(args[0]),
			Observed:    c.read(c.observed...),
			Required:    c.read(c.required...),
			Environment: c.one(c.environment, ""),
			XRD:         c.one(c.xrd, "CompositeResourceDefinition"),
		}
		if c.problems.Failed() {
			return c.problems
		}
		if err := checkCalled(remote, slices.Concat(next.Functions(), old.Functions())); err != nil {
			return err
		}
		subjects, problems := files.Subjects(next)
		if len(subjects) == 0 && problems == nil {
			return fmt.Errorf("there is no XR in %s", args[0])
		}
		c.problems.Merge(problems)
		if problems.Failed() {
			return c.problems
		}
		if old != nil {
			return c.plan(subjects, old, next)
		}
		return c.print(subjects, next)
	}
	return cmd
}

// checkCalled refuses a remote function that no step calls: with a misspelled name, a built-in one would run in its place.
func checkCalled(remote map[string]compose.Function, called []string) error {
	called = slices.Compact(slices.Sorted(slices.Values(called)))
	for _, name := range slices.Sorted(maps.Keys(remote)) {
		if !slices.Contains(called, name) {
			return fmt.Errorf("--function: no step calls the function %s; the steps call %s", problem.Quote(name), strings.Join(called, ", "))
		}
	}
	return nil
}

func (c *composeOptions) read(paths ...string) (objects []*v1.Node) {
	for _, path := range paths {
		texts, unread := folder.Texts(path, c.cmd.InOrStdin())
		c.problems.Merge(unread)
		for _, file := range texts {
			some, mistakes := engine.Objects(file.Name, file.Text)
			c.problems.Merge(mistakes)
			for _, object := range some {
				items := object.Get("items")
				if items.Is(v1.ListNode) && object.TextOf("kind") == "List" {
					objects = append(objects, items.Items...)
				} else {
					objects = append(objects, object)
				}
			}
		}
	}
	return objects
}

// one returns the only document in a file, or the only one there of a kind. It is nil without a path.
func (c *composeOptions) one(path, kind string) *v1.Node {
	if path == "" {
		return nil
	}
	before := len(c.problems)
	all := c.read(path)
	var found []*v1.Node
	for _, object := range all {
		if len(all) == 1 || object.TextOf("kind") == kind {
			found = append(found, object)
		}
	}
	if len(found) == 1 && found[0].Is(v1.MapNode) {
		return found[0]
	}
	if len(c.problems) == before {
		c.problems.Add(v1.Position{File: path}, "", "this must hold one %s", cmp.Or(kind, "map"))
	}
	return nil
}

func (c *composeOptions) pipeline(path string, remote map[string]compose.Function) *compose.Pipeline {
	composition := c.one(path, "Composition")
	if composition == nil {
		return nil
	}
	pipeline, problems := compose.Compile(composition, remote)
	c.problems.Merge(problems)
	return pipeline
}

func (c *composeOptions) print(subjects []compose.Subject, pipeline *compose.Pipeline) error {
	for _, s := range subjects {
		if c.trace {
			s.Trace = &compose.Trace{}
		}
		out, problems := s.Run(c.cmd.Context(), pipeline)
		c.problems.Merge(problems)
		if out == nil {
			continue
		}
		var text bytes.Buffer
		for _, object := range out.Printed(c.results) {
			text.WriteString("---\n")
			for _, origin := range s.Trace.Of(xcrd.GetCompositionResourceName(&unstructured.Unstructured{Object: object}), object) {
				fmt.Fprintln(&text, "#", problem.Printable(origin.String()))
			}
			if err := printYAML(&text, object); err != nil {
				return err
			}
		}
		if _, err := text.WriteTo(c.cmd.OutOrStdout()); err != nil {
			return err
		}
	}
	return conclude(c.cmd, c.problems)
}

func (c *composeOptions) plan(subjects []compose.Subject, old, next *compose.Pipeline) error {
	ctx := c.cmd.Context()
	w := c.cmd.OutOrStdout()
	p, err := plan.Composites(ctx, subjects, func(s compose.Subject) plan.Composed {
		before, failures := s.Run(ctx, old)
		after, problems := s.Run(ctx, next)
		if before == nil && after != nil {
			before = &compose.Output{}
			problems.Warn(failures.Errors()[0].Position, "", "with the older Composition, %s; so all is shown as new", failures.Errors()[0].Message)
		}
		return plan.Composed{Name: s.Name, Before: before.Compared(), After: after.Compared(), Problems: problems}
	})
	if err != nil {
		return err
	}
	result := &v1.Plan{PlanSummary: p.PlanSummary, Warnings: p.Warnings}
	c.Noun = "XR"
	if err := cmp.Or(printPlan(w, c.format, result, c.Options), concludePlan(c.cmd, result)); err != nil || !c.exitCode || result.Empty() {
		return err
	}
	return exitChanges
}

package cli

import (
	"bytes"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/folder"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/progress"
	"github.com/slipway-fleet/slipway/internal/render"
)

func lintCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lint -f PATH",
		Short: "Find every mistake in a fleet folder",
		Long: `Find every mistake in a fleet folder, without a server.

Each template is checked against its own form without being rendered, so branches that no cluster
takes are checked too. Then each cluster is rendered with its add-ons, and its objects are checked against
Kubernetes' types, against CRDs, and for a second owner. Warnings, such as an unused parameter or
a FluxInstance with its network policies off, do not fail.

A folder with FluxInstances and none of Slipway's documents is checked as flux build checks it.`,
		Example: `  slipway lint -f fleet
  slipway lint -f fleet --crds vendor/cert-manager.crds.yaml`,
		Args: arguments(0, 0),
	}
	files := addFiles(cmd).withCRDs(cmd).withSet(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o, err := files.offline(cmd)
		if err != nil {
			return err
		}
		if len(o.set.Templates)+len(o.set.Clusters)+len(files.crds) == 0 && !slices.ContainsFunc(files.paths, mayHoldDocuments) {
			instances, problems := buildInstances(cmd, files.paths, o.env)
			if len(instances)+len(problems) > 0 {
				return printResult(cmd, conclude(cmd, problems), "No errors in %s.", problem.Count(len(instances), "FluxInstance"))
			}
		}
		fleet := o.prepare()
		for _, v := range fleet.Templates {
			o.problems.Merge(v.Unused())
		}
		for _, test := range o.set.Tests {
			o.problems.Merge(test.Problems)
		}
		if err := lintClusters(cmd, fleet, &o.problems); err != nil {
			return err
		}
		o.problems.Merge(fleet.CheckProfilePatches())
		if err := conclude(cmd, o.problems); err != nil {
			return err
		}
		return printResult(cmd, nil, "No errors in %s.", countDocuments(o.set))
	}
	return cmd
}

// lintClusters renders each cluster, and adds its problems.
func lintClusters(cmd *cobra.Command, fleet *render.Fleet, all *v1.Problems) error {
	defer showProgress(cmd)()
	ctx := cmd.Context()
	lint := func(units []*render.Cluster) (problems v1.Problems) {
		for _, unit := range renderUnits(ctx, units) {
			problems = slices.Concat(problems, unit.problems, unit.Advice, unit.CheckNewMachines(unit.result))
		}
		return problems
	}
	for _, problems := range progress.MapClusters(ctx, "Checked", fleet.ByCluster(), lint) {
		if err := ctx.Err(); err != nil {
			return err
		}
		all.Merge(problems)
	}
	return nil
}

func countDocuments(set *document.Set) string {
	text := problem.Count(len(set.Templates), "template version") + ", " + problem.Count(len(set.Catalogs), "catalog")
	if len(set.Addons) > 0 {
		text += ", " + problem.Count(len(set.Addons), "add-on")
	}
	return text + " and " + problem.Count(len(set.Clusters), "cluster")
}

// mayHoldDocuments reports whether a path has any of Slipway's own, sound or not.
func mayHoldDocuments(path string) bool {
	texts, _ := folder.Texts(path, strings.NewReader(""))
	return path == "-" || slices.ContainsFunc(texts, func(file folder.Text) bool {
		return bytes.Contains(file.Text, []byte(v1.APIVersion)) || bytes.Contains(file.Text, []byte(document.ShturvalAPIVersion))
	})
}

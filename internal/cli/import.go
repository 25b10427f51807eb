package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/internal/cli/importer/argocd"
	"github.com/slipway-fleet/slipway/internal/cli/importer/flux"
	"github.com/slipway-fleet/slipway/internal/cli/importer/helm"
	"github.com/slipway-fleet/slipway/internal/cli/importer/repository"
	"github.com/slipway-fleet/slipway/internal/cli/onboard"
	"github.com/slipway-fleet/slipway/internal/kube/kustomizer"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import (REPOSITORY | --kubeconfig FILE | --context CONTEXT) --out DIR",
		Short: "Write a fleet folder from Flux, Argo CD or Helm's releases",
		Long: `Write templates, add-ons and clusters from the checkout of a repository of Flux or Argo CD, or from the Helm releases
of live clusters. It needs no server, changes no cluster, and overwrites no file.

What is not carried over is listed with its file and line, and kept in ` + importer.ReportFile + `. An add-on that would render other
objects than the old tool is turned off. Secrets become passwords that are read from environment variables.

This only writes files. To register the clusters and install their agents, run slipway cluster import.`,
		Example: `  slipway import ~/src/gitops --out fleet
  slipway import . --cluster oslo=kubernetes/oslo --repo https://git.example.org/shop.git=../shop --out fleet
  slipway import --context oslo --context admin@kubernetes=bergen --charts oci://registry.example.org/charts --out fleet`,
		Args: arguments(0, 1),
	}
	out := cmd.Flags().String("out", "", "the folder to write to")
	_ = cmd.MarkFlagRequired("out") // The flag exists.
	output := addFormat(cmd, "text", "json")
	fromRepository := addRepositoryImport(cmd)
	fromClusters := addHelmImport(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		given := func(flags ...string) bool { return slices.ContainsFunc(flags, cmd.Flags().Changed) }
		var fleet importer.Fleet
		var err error
		switch {
		case len(args) == 1 && !given("kubeconfig", "context", "namespace", "charts", "timeout"):
			err = fromRepository(&fleet, args[0])
		case len(args) == 0 && given("kubeconfig", "context") && !given("from", "cluster", "repo"):
			err = fromClusters(&fleet)
		default:
			err = errors.New("name a repository, or clusters with --kubeconfig or --context, each with only its own flags; see slipway import --help")
		}
		if err != nil {
			return err
		}
		return writeImport(cmd, &fleet, *out, output)
	}
	return cmd
}

func addRepositoryImport(cmd *cobra.Command) func(*importer.Fleet, string) error {
	tool := &format{choices: []string{"flux", "argocd"}}
	cmd.Flags().Var(tool, "from", "for a repository: flux or argocd (default: the one that it uses)")
	clusters := cmd.Flags().StringArray("cluster", nil, "for a repository: a cluster's folder in it, as NAME=PATH; may repeat (default: those under clusters/)")
	others := cmd.Flags().StringArray("repo", nil, "for a repository: the checkout of one that it refers to, as URL=PATH or URL#REF=PATH; may repeat")
	return func(fleet *importer.Fleet, dir string) error {
		checkouts, err := repository.Open(dir, *others, kustomizer.New().Builder(cmd.Context()))
		if err != nil {
			return err
		}
		defer checkouts.Close()
		entries, err := checkouts.Entries(*clusters)
		if err != nil {
			return err
		}
		isFlux := tool.value == "flux" || tool.value == "" && flux.Detect(checkouts.Own)
		isArgo := tool.value == "argocd" || tool.value == "" && argocd.Detect(checkouts.Own)
		switch {
		case isFlux && isArgo:
			return fmt.Errorf("%s has objects of both Flux and Argo CD; choose with --from flux or --from argocd", dir)
		case isFlux:
			flux.Import(fleet, checkouts, entries)
		case isArgo:
			argocd.Import(fleet, checkouts, entries)
		default:
			return fmt.Errorf("%s has no Kustomization or HelmRelease of Flux, and no Application of Argo CD; "+
				"for plain manifests or an overlay, give a template a group with dir or kustomize", dir)
		}
		return cmd.Context().Err()
	}
}

func addHelmImport(cmd *cobra.Command) func(*importer.Fleet) error {
	var job helm.Import
	kubeconfig := cmd.Flags().String("kubeconfig", "", "for Helm: read the clusters of this file (default with --context: kubectl's)")
	wanted := cmd.Flags().StringArray("context", nil, "for Helm: only this context, as CONTEXT or CONTEXT=NAME; may repeat")
	cmd.Flags().StringArrayVarP(&job.Namespaces, "namespace", "n", nil, "for Helm: only the releases in this namespace; may repeat")
	cmd.Flags().StringArrayVar(&job.Charts, "charts", nil, "for Helm: an archive, a folder of archives or a repository's URL to find charts in; may repeat")
	cmd.Flags().DurationVar(&job.Timeout, "timeout", time.Minute, "for Helm: how long one request to a cluster may take")
	return func(fleet *importer.Fleet) (err error) {
		job.Contexts, err = onboard.Read(*kubeconfig, *wanted)
		if err != nil {
			return err
		}
		if err := job.Run(cmd.Context(), fleet); err != nil {
			return fmt.Errorf("%w\nNothing was written; fix the causes, or name the other contexts with --context", err)
		}
		return nil
	}
}

func writeImport(cmd *cobra.Command, fleet *importer.Fleet, dir string, output *format) error {
	folder := fleet.Folder()
	report := folder.Report
	stdout := cmd.OutOrStdout()
	if len(report.Addons) == 0 {
		if err := output.print(stdout, report, func() { fmt.Fprint(stdout, report.Text()) }); err != nil {
			return err
		}
		return errors.New("nothing could be imported, so nothing was written")
	}
	if _, err := os.Lstat(filepath.Join(dir, schemaFile)); err != nil {
		folder.Files[schemaFile], err = document.JSONSchema()
		if err != nil {
			return err
		}
	}
	if err := folder.Write(dir); err != nil {
		return err
	}
	if err := output.print(stdout, report, func() { fmt.Fprint(stdout, report.Text()) }); err != nil {
		return err
	}
	stderr := cmd.ErrOrStderr()
	fmt.Fprintf(stderr, "\nWrote %s and %s to %s, with this report in %s. Next:\n",
		problem.Count(len(report.Addons), "add-on"), problem.Count(len(report.Clusters), "cluster"), dir, importer.ReportFile)
	if slices.ContainsFunc(report.Addons, func(a importer.Addon) bool { return a.Unpinned }) {
		fmt.Fprintf(stderr, "  slipway chart lock -f %s    # the charts are not pinned yet; a range gets its newest version, which the clusters may not run\n", importer.ShellWord(dir))
	}
	fmt.Fprintf(stderr, "  slipway lint -f %s\n", importer.ShellWord(dir))
	return nil
}

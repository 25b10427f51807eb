package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/fleet/distribution"
	"github.com/slipway-fleet/slipway/internal/render/flux"
)

func fluxCommand() *cobra.Command {
	return parent(
		"flux",
		"Import releases of Flux, build a FluxInstance, and update clusters",
		fluxImportCommand(),
		fluxBuildCommand(),
		fluxUpdateCommand(),
	)
}

// addFluxManifests adds the flag that tells an offline command where the releases are.
func addFluxManifests(cmd *cobra.Command) func() (*flux.Library, error) {
	dir := cmd.Flags().String(
		"flux-manifests",
		"",
		"a folder with one folder for each release of Flux, such as v2.4.0 (default: what flux import has cached)",
	)
	return func() (*flux.Library, error) {
		if *dir == "" {
			cache, err := distribution.Cache()
			if err != nil { // With no home there is no cache, which matters only to a fleet that has Flux.
				return flux.NewLibrary(nil), nil
			}
			return flux.NewLibrary(cache), nil
		}
		versions, err := distribution.Folder(*dir).Versions()
		if len(versions) == 0 && err == nil {
			err = fmt.Errorf("--flux-manifests: %s has no folder that is named after a release, such as v2.4.0", *dir)
		}
		return flux.NewLibrary(distribution.Folder(*dir)), err
	}
}

func fluxImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import (VERSION | oci://REFERENCE | FILE | FOLDER)",
		Short: "Store the manifests of a release, in your cache and on the server",
		Long: `Store the manifests of a release of Flux, which are the files of its manifests.tar.gz. That changes no cluster.

They go to your cache, for the offline commands, and to the server if you have a token for one. A version is
downloaded from Flux's releases and held against the checksums there. An artifact is held against its
digest, with the credentials of docker login. For a file or a folder, give --digest.`,
		Example: `  slipway flux import 2.4.0
  slipway flux import oci://registry.example.org/flux/manifests:v2.4.0
  slipway flux import manifests.tar.gz --version 2.4.0 --digest sha256:…`,
		Args: arguments(1, 1),
	}
	var request distribution.Request
	cmd.Flags().StringVar(&request.Version, "version", "", "which release it is, if its name does not say; or which to take of several")
	cmd.Flags().StringVar(&request.Digest, "digest", "", "the SHA-256 that it must have")
	cmd.Flags().StringVar(&request.ReleasesURL, "releases-url", distribution.ReleasesURL, "where Flux's releases are, or a mirror of them")
	local := cmd.Flags().Bool("local", false, "store it in your cache only")
	connection := addConnection(cmd)
	cmd.MarkFlagsMutuallyExclusive("local", "server")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var server *client.Client
		if !*local {
			if server, err = connection.open(); err != nil && (!errors.Is(err, errNoToken) || connection.named()) {
				return fmt.Errorf("%w; or pass --local", err)
			}
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 10*time.Minute)
		defer cancel()
		request.From = args[0]
		releases, err := distribution.Fetch(ctx, request)
		for i := 0; i < len(releases) && err == nil; i++ {
			err = storeFlux(cmd, server, releases[i])
		}
		return err
	}
	return cmd
}

// storeFlux puts a release on the server, if there is one, and then in the cache.
func storeFlux(cmd *cobra.Command, server *client.Client, r distribution.Release) error {
	where := "your cache only"
	if server != nil {
		if err := server.FluxReleases().Import(cmd.Context(), r.Version, r.Files); err != nil {
			return err
		}
		where = "the server and your cache"
	}
	cache, err := distribution.Cache()
	if err == nil {
		err = cache.Save(r)
	}
	if err != nil {
		return fmt.Errorf("cache Flux %s: %w", r.Version, err)
	}
	if r.Verified == "" {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: nothing vouches for these manifests of %s; have them verified with --digest\n", r.Version)
	} else {
		fmt.Fprintf(cmd.ErrOrStderr(), "Verified %s by %s.\n", r.Version, r.Verified)
	}
	return printResult(cmd, nil, "Imported Flux %s (%s) to %s.", r.Version, r.Files.Digest(), where)
}

func fluxUpdateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "update [CLUSTER...]",
		Short: "Move clusters to the newest imported release that their instances allow, through a plan",
		Long: `Move clusters to the newest imported release that their instances allow, through a plan.

One whose instance names an exact version stays on that: change the instance to move it.`,
		Example: `  slipway flux update --dry-run
  slipway flux update -l env=dev --yes --wait`,
		Args:              arguments(0, math.MaxInt),
		ValidArgsFunction: completeNames(clusterKind()),
	}
	selector := cmd.Flags().StringP("selector", "l", "", "only the clusters with these labels, such as env=dev")
	a := addApplying(cmd).withPolicy(cmd).withDryRun(cmd)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, names []string) error {
		return a.apply(cmd, server, v1.Change{Flux: &v1.FluxUpdate{Clusters: names, Selector: *selector}})
	})
}

func getFluxReleases() *cobra.Command {
	return listCommand(
		&cobra.Command{Use: "flux-releases", Aliases: []string{"flux-release", "flux"}, Short: "List the releases of Flux that are imported"},
		[]any{"VERSION", "CLUSTERS", "DIGEST", "AUTHOR", "IMPORTED"},
		func(r v1.FluxRelease) []any {
			return []any{r.Version, r.Clusters, r.Digest, r.Author, when(r.ImportedAt)}
		},
		func(ctx context.Context, server *client.Client) (*v1.List[v1.FluxRelease], error) {
			return server.FluxReleases().List(ctx)
		},
	)
}

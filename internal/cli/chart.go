package cli

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-fleet/slipway/internal/fleet/chartlock"
	"github.com/slipway-fleet/slipway/internal/fleet/distribution"
)

func chartCommand() *cobra.Command {
	return parent("chart", "Fetch, pin and update Helm charts", chartLockCommand(), chartOutdatedCommand(), chartPullCommand())
}

func chartPullCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pull (oci://REGISTRY/PATH | NAME --repo URL | REPO/NAME | URL)",
		Short: "Fetch a chart into a template's folder",
		Long: `Fetch a chart from an OCI registry or a Helm repository into a template's folder, as NAME-VERSION.tgz.

A group names that file under chart, so the template's version contains it and rendering needs no network.
The archive is held against the digest that the registry or the repository's index gives, and against --digest.
Without --username, it uses the credentials of helm repo add, helm registry login or docker login.`,
		Example: `  slipway chart pull oci://registry.example.org/charts/cilium --version 1.16.3 -d fleet/templates/edge
  slipway chart pull cert-manager --repo https://charts.example.org --version '^1.16'
  slipway chart pull shop --repo https://charts.example.org --username ci --password-stdin < token`,
		Args: arguments(1, 1),
	}
	var request distribution.ChartRequest
	cmd.Flags().StringVar(&request.Repository, "repo", "", "the URL of the Helm repository")
	cmd.Flags().StringVar(&request.Version, "version", "", "a version, or a range such as ^1.16 (default: the newest that is no prerelease)")
	cmd.Flags().StringVar(&request.Digest, "digest", "", "the SHA-256 that the archive or the artifact must have")
	cmd.Flags().StringVar(&request.Username, "username", "", "who to sign in as")
	cmd.Flags().BoolVar(&request.PlainHTTP, "plain-http", false, "let the registry answer without TLS")
	cmd.Flags().BoolVar(&request.PassCredentials, "pass-credentials", false, "also send the credentials to another host that the index names")
	cmd.Flags().StringVar(&request.CAFile, "ca-file", "", "a file of CA certificates to trust")
	cmd.Flags().StringVar(&request.CertFile, "cert-file", "", "a client certificate")
	cmd.Flags().StringVar(&request.KeyFile, "key-file", "", "the key of the client certificate")
	cmd.Flags().BoolVar(&request.SkipVerify, "insecure-skip-tls-verify", false, "accept any certificate of the server")
	signsIn := cmd.Flags().Bool("password-stdin", false, "read the password from standard input")
	destination := cmd.Flags().StringP("destination", "d", ".", "the folder to write to, or a file that ends in .tgz")
	cmd.MarkFlagsRequiredTogether("username", "password-stdin")
	cmd.MarkFlagsRequiredTogether("cert-file", "key-file")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request.Chart = args[0]
		if *signsIn {
			password, err := io.ReadAll(cmd.InOrStdin())
			if err != nil {
				return fmt.Errorf("read the password: %w", err)
			}
			request.Password = strings.TrimRight(string(password), "\r\n")
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), chartlock.PullTimeout)
		defer cancel()
		pulled, err := new(distribution.Charts).Pull(ctx, request)
		if err != nil {
			return err
		}
		file := *destination
		if filepath.Ext(file) != ".tgz" {
			file = filepath.Join(file, pulled.Name+"-"+pulled.Version+".tgz") // Helm's loader lets neither hold a path.
		}
		if err := writeFile(file, pulled.Packed); err != nil {
			return err
		}
		if pulled.Verified == "" {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning: nothing vouches for this archive; have it verified with --digest")
		} else {
			fmt.Fprintf(cmd.ErrOrStderr(), "Verified by %s.\n", pulled.Verified)
		}
		return printResult(
			cmd,
			nil,
			"Pulled %s %s (%s) to %s.\nName it in a group: chart: {file: %s, namespace: NAMESPACE}",
			pulled.Name,
			pulled.Version,
			pulled.Digest,
			file,
			filepath.Base(file),
		)
	}
	return cmd
}

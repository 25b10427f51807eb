package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

func templateCommand() *cobra.Command {
	return parent("template", "Compare, withdraw, restore, export or import the versions of a template, or print its CRD",
		diffCommand(), exportTemplateCommand(), importTemplateCommand(), templateCRDCommand(),
		availabilityCommand("withdraw", "Let no more clusters move to a version; those that run it stay", "withdrawn", client.TemplatesClient.Withdraw),
		availabilityCommand("restore", "Make a withdrawn version available again", "available", client.TemplatesClient.Restore),
	)
}

func aboutTemplate(use, short string, args int) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: arguments(args, args), ValidArgsFunction: completeNames(templateKind())}
}

func availabilityCommand(verb, short, state string, call func(client.TemplatesClient, context.Context, string, int) error) *cobra.Command {
	cmd := aboutTemplate(verb+" NAME --version N", short, 1)
	version := templateKind().addVersion(cmd, "the version")
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		if *version < 1 {
			return errors.New("name the version with --version N")
		}
		return printResult(cmd, call(server.Templates(), cmd.Context(), args[0], *version), "Template %s v%d is %s.", args[0], *version, state)
	})
}

func diffCommand() *cobra.Command {
	cmd := aboutTemplate("diff NAME FROM TO", "Show how two versions differ, and what the second demands that the first did not", 3)
	cmd.Example = `  slipway template diff platform-baseline 1 2`
	format := addFormat(cmd, "text", "json")
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		from, badFrom := strconv.Atoi(strings.TrimPrefix(args[1], "v"))
		to, badTo := strconv.Atoi(strings.TrimPrefix(args[2], "v"))
		if badFrom != nil || badTo != nil {
			return errors.New("FROM and TO are the numbers of two versions")
		}
		comparison, err := server.Templates().Compare(cmd.Context(), args[0], from, to)
		if err != nil {
			return err
		}
		return format.print(cmd.OutOrStdout(), comparison, func() {
			for _, change := range comparison.Breaking {
				fmt.Fprintln(cmd.OutOrStdout(), "Breaking:", problem.Printable(change))
			}
			fmt.Fprint(cmd.OutOrStdout(), comparison.Diff) // YAML has escaped what could control a terminal.
		})
	})
}

func exportTemplateCommand() *cobra.Command {
	cmd := aboutTemplate("export NAME", "Print every version of a template as one file", 1)
	cmd.Long = `Print every version of a template as one file, with its bodies, and the fields of the catalogs that it chooses from.`
	cmd.Example = `  slipway template export platform-baseline > platform-baseline.yaml`
	version := templateKind().addVersion(cmd, "export only this version")
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		text, err := server.Templates().Export(cmd.Context(), args[0], *version)
		if err == nil {
			fmt.Fprint(cmd.OutOrStdout(), "---\n", text.YAML)
		}
		return err
	})
}

func importTemplateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Publish the versions in an exported file",
		Long: `Publish the versions in an exported file, with their numbers, comments, authors and withdrawals. No cluster changes.
A catalog that they choose from is created if there is none; one that is stored is left alone.`,
		Example: `  slipway template import platform-baseline.yaml`,
		Args:    arguments(1, 1),
	}
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		change, err := (&files{paths: args}).change(cmd, server)
		if err != nil {
			return err
		}
		return (&applyOptions{yes: true}).apply(cmd, server, v1.Change{Documents: change.Documents, Import: true})
	})
}

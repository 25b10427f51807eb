package cli

import (
	"io"
	"math"
	"os"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/fleet/folder"
	"github.com/slipway-fleet/slipway/internal/model/sheet"
)

func catalogCommand() *cobra.Command {
	return parent("catalog", "Import, export, archive, restore or free the records of a catalog",
		importCatalogCommand(), exportCatalogCommand(), archiveCommand(), restoreCatalogCommand(), releaseCommand())
}

func aboutCatalog(use, short string, least, most int) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: arguments(least, most), ValidArgsFunction: completeNames(catalogKind())}
}

// editRecords asks first only if the edit reaches a cluster.
func (a *applyOptions) editRecords(cmd *cobra.Command, server *client.Client, edit v1.RecordEdits) error {
	a.asksForClustersOnly = true
	return a.apply(cmd, server, v1.Change{Records: &edit})
}

func importCatalogCommand() *cobra.Command {
	cmd := aboutCatalog("import CATALOG FILE", "Add or update records from CSV, YAML or Commander's JSON", 2, 2)
	cmd.Long = `Add or update records from CSV, YAML or Commander's JSON: all of them, or none. FILE may be - for standard input.

A record takes the place of the one with its name, and the others stay. Records are named by --name-column,
else by "name", else by their first unique field. An edit to a record in use is a plan like any other, and asks first.`
	cmd.Example = `  slipway catalog import machines machines.csv
  slipway catalog import machines machines.csv --name-column Hostname --dry-run
  slipway catalog import machines excel.csv --encoding windows-1252 --decimal-mark , --ignore-column Notes`
	var file v1.RecordFile
	cmd.Flags().StringVar(&file.NameColumn, "name-column", "", "the column or field that names the records")
	cmd.Flags().StringArrayVar(&file.IgnoreColumns, "ignore-column", nil, "a column to leave out, by its header or its number; may repeat")
	cmd.Flags().StringVar(&file.Encoding, "encoding", "", "the file's encoding, such as windows-1252 (default: UTF-8)")
	cmd.Flags().StringVar(&file.DecimalMark, "decimal-mark", "", `"." or ",": the decimal mark in CSV; the other one then separates thousands`)
	a := addApplying(cmd).withPolicy(cmd).withDryRun(cmd)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) (err error) {
		file.Name = args[1]
		if file.Name == "-" {
			file.Name = "stdin"
			file.Content, err = io.ReadAll(cmd.InOrStdin())
		} else {
			file.Content, err = os.ReadFile(file.Name)
		}
		if err != nil {
			return err
		}
		var problems v1.Problems
		file.Content, problems = folder.DecryptRecords(file.Name, file.Content)
		if err := conclude(cmd, problems); err != nil {
			return err
		}
		return a.editRecords(cmd, server, v1.RecordEdits{Catalog: args[0], Import: &file})
	})
}

func exportCatalogCommand() *cobra.Command {
	cmd := aboutCatalog("export CATALOG", "Print a catalog's records as CSV, YAML or Commander's JSON", 1, 1)
	cmd.Long = `Print a catalog's records as CSV, YAML or Commander's JSON. Passwords are left out, and an import keeps the stored ones.
In CSV, text that a spreadsheet would run as a formula starts with an apostrophe, which an import takes off again.`
	cmd.Example = `  slipway catalog export machines > machines.csv`
	format := addFormat(cmd, "csv", "yaml", "json")
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		c, err := server.Catalogs().Get(cmd.Context(), args[0])
		switch {
		case err != nil:
			return err
		case format.value == "csv":
			return sheet.WriteCSV(cmd.OutOrStdout(), &c.CatalogDocument)
		case format.value == "json":
			return format.print(cmd.OutOrStdout(), sheet.ForCommander(&c.CatalogDocument), nil)
		}
		return printYAML(cmd.OutOrStdout(), c.CatalogDocument)
	})
}

func archiveCommand() *cobra.Command {
	cmd := aboutCatalog("archive CATALOG [RECORD...]", "Take records that are not in use, or a whole catalog, out of use", 1, math.MaxInt)
	a := addApplying(cmd)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		if len(args) > 1 {
			return a.editRecords(cmd, server, v1.RecordEdits{Catalog: args[0], Archive: args[1:]})
		}
		return printResult(cmd, server.Catalogs().Delete(cmd.Context(), args[0]), "Catalog %s is archived.", args[0])
	})
}

func restoreCatalogCommand() *cobra.Command {
	cmd := aboutCatalog("restore CATALOG [RECORD...]", "Bring back archived records, or a whole catalog", 1, math.MaxInt)
	a := addApplying(cmd)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		if len(args) > 1 {
			return a.editRecords(cmd, server, v1.RecordEdits{Catalog: args[0], Restore: args[1:]})
		}
		return printResult(cmd, server.Catalogs().Restore(cmd.Context(), args[0]), "Catalog %s is restored.", args[0])
	})
}

func releaseCommand() *cobra.Command {
	cmd := aboutCatalog("release CATALOG RECORD", "Free a record that a forgotten cluster holds, or that a cluster is leaving", 2, 2)
	cmd.Example = `  slipway catalog release address-ranges north-1`
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		return printResult(cmd, server.Catalogs().ReleaseRecord(cmd.Context(), args[0], args[1]), "Record %s is free.", args[1])
	})
}

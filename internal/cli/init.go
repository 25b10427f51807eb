package cli

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/internal/model/document"
)

//go:embed starter
var starter embed.FS

// schemaFile is hidden, so that it is not read as a document.
const schemaFile = importer.SchemaFile

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "init [DIR]",
		Short:   "Start a fleet folder",
		Long:    `Start a fleet folder with a small template, its test, two add-ons and a cluster. No file is overwritten.`,
		Example: `  slipway init fleet`,
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := append(args, ".")[0]
			if err := writeStarter(dir); err != nil {
				return err
			}
			fmt.Fprintf(
				cmd.OutOrStdout(),
				"Started a fleet in %[1]s. Next:\n  slipway render -f %[1]s\n  slipway test -f %[1]s\n  slipway apply -f %[1]s\n",
				dir,
			)
			return nil
		},
	}
}

func writeStarter(dir string) error {
	files, err := fs.Sub(starter, "starter")
	if err != nil {
		return err
	}
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if _, missing := os.Lstat(filepath.Join(dir, name)); err == nil && missing == nil && !entry.IsDir() {
			return fmt.Errorf("%s exists, so nothing was written; choose another folder", filepath.Join(dir, name))
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir, files); err != nil {
		return err
	}
	schema, err := document.JSONSchema()
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, schemaFile), schema, 0o644)
}

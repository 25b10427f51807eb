// Reference writes the generated part of the manual into docs.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/slipway-fleet/slipway/internal/cli"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/server/httpapi"
)

// pages returns the files, by their names.
func pages() (map[string]string, error) {
	schema, err := document.JSONSchema()
	description := httpapi.Description()
	return map[string]string{
		"slipway.schema.json": string(schema), "openapi.json": description, "api.md": routes(description), "commands.md": commands(cli.Command()),
	}, err
}

func write(dir string) error {
	all, err := pages()
	if err != nil {
		return err
	}
	for name, text := range all {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return err
}

func main() {
	if err := write("docs"); err != nil {
		fmt.Fprintln(os.Stderr, "reference:", err)
		os.Exit(1)
	}
}

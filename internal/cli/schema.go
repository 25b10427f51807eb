package cli

import (
	"github.com/spf13/cobra"

	"github.com/slipway-fleet/slipway/internal/model/document"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of the documents, for editors",
		Example: `  slipway schema > fleet/.slipway.schema.json`,
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := document.JSONSchema()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(schema)
			}
			return err
		},
	}
}

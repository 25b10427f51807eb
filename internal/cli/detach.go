package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
)

func detachCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "detach KIND NAME",
		Short: "Leave a document to nobody, as it is",
		Long: `Take a cluster, addon, template, catalog, profile, secret or policy from the source that manages it, and cancel what
that has planned for it. Use it to hand a document from Git to the operator, or to edit one whose operator is gone.
A source that still has the document takes it again.`,
		Example: `  slipway detach cluster oslo-1`,
		Args:    arguments(2, 2),
	}
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		ref := v1.DocumentRef{Kind: v1.Kind(args[0]), Name: args[1]}
		if !slices.Contains(v1.StoredKinds(), ref.Kind) {
			return fmt.Errorf("no kind %q; there are %s", args[0], storedKindNames())
		}
		return printResult(cmd, server.Documents().Detach(cmd.Context(), ref, ""), "Detached %s.", ref)
	})
}

// storedKindNames lists the kinds that a server stores, as in "a, b and c".
func storedKindNames() string {
	var names []string
	for _, kind := range v1.StoredKinds() {
		names = append(names, string(kind))
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

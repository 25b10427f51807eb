package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

func revokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "revoke NAME", Short: "End a token; or with --global, all sessions of a user", Args: arguments(1, 1),
		Long: `End a token; or with --global, all sessions of a user. Their sign-in links and console sessions end too.

It lists the live tokens that come from NAME: those that it made, and that those made. They stay, since pipelines may
use them, unless you pass --cascade. That also works once NAME has ended. It spares your own token and what that made.`,
		Example: `  slipway token revoke kim@example.org --global --cascade`,
	}
	global := addGlobal(cmd)
	cascade := cmd.Flags().Bool("cascade", false, "also revoke the tokens that come from it")
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		made, err := server.Tokens().Revoke(cmd.Context(), *global, args[0], *cascade)
		if err := printResult(cmd, err, "Revoked %s.", args[0]); err != nil {
			return err
		}
		printDerivedTokens(cmd, made, args[0], *global)
		return nil
	})
}

// printDerivedTokens tells what has become of the tokens that come from a maker. There may be none.
func printDerivedTokens(cmd *cobra.Command, made *v1.DerivedTokens, maker string, global bool) {
	if made == nil {
		return
	}
	maker = problem.Printable(maker)
	tokens := table{{"NAME", "WORKSPACE", "ROLES"}}
	for _, token := range made.Tokens {
		tokens.add(token.Name, cmp.Or(token.Workspace, "(global)"), joined(token.Roles))
	}
	warnings := cmd.ErrOrStderr()
	switch {
	case len(made.Tokens) == 0:
	case made.Revoked:
		fmt.Fprintf(cmd.OutOrStdout(), "Also revoked the tokens that come from %s:\n", maker)
		tokens.print(cmd.OutOrStdout(), "  ")
	default:
		scope := "--global"
		if !global {
			scope = "--workspace " + made.Tokens[0].Workspace
		}
		fmt.Fprintf(warnings, "warning: these tokens come from %s, and still work:\n", maker)
		tokens.print(warnings, "  ")
		fmt.Fprintf(warnings, "Replace those that pipelines use, then run: slipway token revoke %s %s --cascade\n", maker, scope)
	}
	if len(made.AgentTokens) == 0 {
		return
	}
	clusters := table{{"CLUSTER", "WORKSPACE"}}
	for _, cluster := range made.AgentTokens {
		clusters.add(cluster.Name, cluster.Workspace)
	}
	fmt.Fprintf(warnings, "warning: agent tokens of these clusters come from %s, and still work:\n", maker)
	clusters.print(warnings, "  ")
	fmt.Fprintln(warnings, "Give each agent a new one, with: slipway cluster join NAME --revoke-others")
}

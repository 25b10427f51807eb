package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

func joined[S ~string](words []S) string {
	return strings.Trim(strings.ReplaceAll(fmt.Sprint(words), " ", ", "), "[]")
}

func addGlobal(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("global", false, "of the whole installation, not of the workspace")
}

func addAddonRole(cmd *cobra.Command) *v1.AddonRole {
	role := &v1.AddonRole{}
	cmd.Flags().StringVar(&role.Addon, "addon", "", "limit the role to this add-on")
	cmd.Flags().StringSliceVar(&role.Namespaces, "namespace", nil, "with --addon, a namespace that it may change, or '*' for the whole cluster; may repeat")
	return role
}

// describeAddonRole returns what follows the name of a role that is limited to an add-on, and otherwise "".
func describeAddonRole(role v1.AddonRole) string {
	text := forAddon(" for add-on ", role.Addon)
	switch {
	case slices.Contains(role.Namespaces, v1.AnyNamespace):
		text += " in the whole cluster"
	case len(role.Namespaces) > 0:
		text += " in " + strings.Join(role.Namespaces, ", ")
	}
	return text
}

func workspaceCommand() *cobra.Command {
	save := func(verb, short string, exists bool) *cobra.Command {
		cmd := &cobra.Command{Use: verb + " NAME", Short: short, Args: arguments(1, 1)}
		title := cmd.Flags().String("title", "", "what people call it")
		separate := cmd.Flags().Bool(
			"separate-approver",
			false,
			"nobody may approve a plan that they made or started; a person and a token that they made count as one",
		)
		editVaultPaths := addVaultPaths(cmd, exists)
		return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
			all, err := server.Workspaces().List(cmd.Context())
			if err != nil {
				return err
			}
			w := v1.Workspace{Name: args[0]}
			i := slices.IndexFunc(all.Items, func(w v1.Workspace) bool { return w.Name == args[0] })
			switch {
			case i >= 0 && !exists:
				return fmt.Errorf("there is a workspace %s already", args[0])
			case i < 0 && exists:
				return fmt.Errorf("no workspace %q; see slipway get workspaces", args[0])
			case exists:
				w = all.Items[i]
			}
			if cmd.Flags().Changed("title") {
				w.Title = *title
			}
			if cmd.Flags().Changed("separate-approver") {
				w.SeparateApprover = *separate
			}
			if w.VaultPaths, err = editVaultPaths(w.VaultPaths); err != nil {
				return err
			}
			return printResult(cmd, server.Workspaces().Save(cmd.Context(), w), "Saved workspace %s.", w.Name)
		})
	}
	return parent("workspace", "Create or freeze a workspace, or change its settings",
		save("create", "Create a workspace", false), save("set", "Change a workspace's settings", true), freezeCommand(), unfreezeCommand())
}

func memberCommand() *cobra.Command {
	change := func(verb, short, done string, call func(client.MembersClient, context.Context, bool, v1.RoleBinding) (*v1.DerivedTokens, error)) *cobra.Command {
		cmd := &cobra.Command{Use: verb + " ROLE (--user NAME | --group NAME)", Short: short, Args: arguments(1, 1)}
		cmd.Long = short + ". The roles are " + joined(v1.Roles()) + "."
		cmd.Example = "  slipway member " + verb + " operator --group shop-team --workspace shop\n" +
			"  slipway member " + verb + " author --group pki-team --addon cert-manager --namespace cert-manager"
		addonRole := addAddonRole(cmd)
		user := cmd.Flags().String("user", "", "a user of the sign-in provider")
		group := cmd.Flags().String("group", "", "a group of the sign-in provider")
		global := addGlobal(cmd)
		cmd.MarkFlagsOneRequired("user", "group")
		cmd.MarkFlagsMutuallyExclusive("user", "group")
		return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
			b := v1.RoleBinding{Kind: "user", Subject: *user, Role: v1.Role(args[0]), AddonRole: *addonRole}
			if *group != "" {
				b.Kind, b.Subject = "group", *group
			}
			made, err := call(server.Members(), cmd.Context(), *global, b)
			role := string(b.Role) + describeAddonRole(b.AddonRole)
			if err := printResult(cmd, err, "The %s %s %s the role %s.", b.Kind, problem.Printable(b.Subject), done, role); err != nil {
				return err
			}
			printDerivedTokens(cmd, made, b.Subject, *global)
			return nil
		})
	}
	add := func(members client.MembersClient, ctx context.Context, global bool, b v1.RoleBinding) (*v1.DerivedTokens, error) {
		return nil, members.Add(ctx, global, b)
	}
	return parent("member", "Give a role to a user or a group, or take it away",
		change("add", "Give a role to a user or a group", "has", add),
		change("remove", "Take a role away", "no longer has", client.MembersClient.Remove))
}

func accessTokenCommand() *cobra.Command {
	create := &cobra.Command{
		Use: "create NAME --role ROLE", Short: "Print a new token, and nothing else", Args: arguments(1, 1),
		Long: "Print a new token, and nothing else. It is good in one workspace, unless it is --global. The roles are " + joined(v1.Roles()) + ".",
		Example: `  slipway token create pull-requests --role author --plan-only
  slipway token create night-shift --role operator,emergency --expires 720h
  slipway token create pki-pipeline --role author --addon cert-manager --namespace cert-manager`,
	}
	addonRole := addAddonRole(create)
	roles := create.Flags().StringSlice("role", nil, "its roles")
	global := addGlobal(create)
	planOnly := create.Flags().Bool("plan-only", false, "it may plan what its roles could do, and do none of it")
	life := create.Flags().Duration("expires", 90*24*time.Hour, "how long it lasts")
	withServer(create, func(cmd *cobra.Command, server *client.Client, args []string) error {
		request := v1.AccessToken{Name: args[0], PlanOnly: *planOnly, ExpiresAt: time.Now().Add(*life), AddonRole: *addonRole}
		for _, role := range *roles {
			request.Roles = append(request.Roles, v1.Role(role))
		}
		token, err := server.Tokens().Create(cmd.Context(), *global, request)
		if err != nil {
			return err
		}
		return printResult(cmd, nil, "%s", token.Token)
	})
	return parent("token", "Create or revoke a token", create, revokeCommand())
}

// listCommand returns a command that prints a list.
func listCommand[T any](
	cmd *cobra.Command,
	heading []any,
	row func(T) []any,
	list func(context.Context, *client.Client) (*v1.List[T], error),
) *cobra.Command {
	format := addFormat(cmd, "table", "json", "yaml")
	cmd.Args = arguments(0, 0)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, _ []string) error {
		found, err := list(cmd.Context(), server)
		if err != nil {
			return err
		}
		rows := table{heading}
		for _, item := range found.Items {
			rows.add(row(item)...)
		}
		return format.print(cmd.OutOrStdout(), found, func() {
			rows.print(cmd.OutOrStdout(), "")
			if found.Continue != "" {
				fmt.Fprintln(cmd.ErrOrStderr(), "There are more: --continue", found.Continue)
			}
		})
	})
}

// getPeople returns the subcommands of get for what is not a document.
func getPeople() []*cobra.Command {
	command := func(noun, short string) *cobra.Command {
		return &cobra.Command{Use: problem.Plural(noun), Aliases: []string{noun}, Short: short}
	}
	members := command("member", "List who has which role")
	tokens := command("token", "List live tokens; with --global, users' sessions too")
	allMembers := addGlobal(members)
	allTokens := addGlobal(tokens)
	return []*cobra.Command{
		listCommand(command("workspace", "List the workspaces that you may read"), []any{"NAME", "SEPARATE APPROVER", "TITLE", "FROZEN"},
			func(w v1.Workspace) []any {
				return []any{w.Name, w.SeparateApprover, w.Title, describeFreeze(w.Freeze)}
			},
			func(ctx context.Context, server *client.Client) (*v1.List[v1.Workspace], error) {
				return server.Workspaces().List(ctx)
			}),
		listCommand(members, []any{"KIND", "NAME", "ROLE"},
			func(b v1.RoleBinding) []any {
				return []any{b.Kind, b.Subject, string(b.Role) + describeAddonRole(b.AddonRole)}
			},
			func(ctx context.Context, server *client.Client) (*v1.List[v1.RoleBinding], error) {
				return server.Members().List(ctx, *allMembers)
			}),
		listCommand(tokens, []any{"NAME", "ROLES", "PLAN ONLY", "CREATED", "EXPIRES", "CREATED BY"},
			func(t v1.AccessToken) []any {
				expires := "never"
				if !t.ExpiresAt.IsZero() {
					expires = when(t.ExpiresAt)
				}
				roles := cmp.Or(joined(t.Roles), "(a session)") + describeAddonRole(t.AddonRole)
				return []any{t.Name, roles, t.PlanOnly, ago(&t.CreatedAt), expires, t.CreatedBy}
			},
			func(ctx context.Context, server *client.Client) (*v1.List[v1.AccessToken], error) {
				return server.Tokens().List(ctx, *allTokens)
			}),
	}
}

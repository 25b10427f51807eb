package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
)

func addonCommand() *cobra.Command {
	cmd := parent("addon", "Pin an add-on or turn it off, in some clusters", pinCommand(), unpinCommand(), disableCommand(), enableCommand())
	cmd.Long = cmd.Short + `.

Each of these edits spec.addons of the clusters, through a plan of that add-on.
To move an add-on to another version, use slipway upgrade --addon.`
	return cmd
}

// settingsEdit changes one cluster's settings for an add-on. It gets the version that the cluster has, or 0.
type settingsEdit func(settings *v1.AddonSettings, installed int) error

func pinCommand() *cobra.Command {
	var version int
	cmd := settingsCommand("pin", "Keep clusters on one version of an add-on", func(settings *v1.AddonSettings, installed int) error {
		settings.Version = cmp.Or(version, installed)
		if settings.Version == 0 {
			return errors.New("it does not have the add-on, so name a version with --to")
		}
		return nil
	})
	cmd.Example = `  slipway addon pin cert-manager oslo-1 oslo-2 --reason "Waits for the audit"
  slipway addon pin cert-manager oslo-1 --to 2 --reason "v3 breaks its webhook"`
	cmd.Flags().IntVar(&version, "to", 0, "the version (default: the one that each cluster has)")
	_ = cmd.MarkFlagRequired("reason") // The flag exists.
	return cmd
}

func unpinCommand() *cobra.Command {
	return settingsCommand("unpin", "Let clusters follow an add-on's version again", func(settings *v1.AddonSettings, _ int) error {
		settings.Version = 0
		return nil
	})
}

func disableCommand() *cobra.Command {
	cmd := settingsCommand("disable", "Remove an add-on from clusters, after approval", func(settings *v1.AddonSettings, _ int) error {
		settings.Enabled = new(false)
		return nil
	})
	cmd.Example = `  slipway addon disable cert-manager oslo-1 --reason "It has its own"`
	_ = cmd.MarkFlagRequired("reason") // The flag exists.
	return cmd
}

func enableCommand() *cobra.Command {
	return settingsCommand("enable", "Turn an add-on on again in clusters that it selects", func(settings *v1.AddonSettings, _ int) error {
		settings.Enabled = nil
		return nil
	})
}

func settingsCommand(verb, short string, edit settingsEdit) *cobra.Command {
	cmd := &cobra.Command{
		Use: verb + " NAME CLUSTER...", Short: short, Args: arguments(2, math.MaxInt), ValidArgsFunction: completeNames(addonKind()),
	}
	reason := cmd.Flags().String("reason", "", "why; lists and plans show it while the cluster has settings of its own")
	a := addApplying(cmd).withPolicy(cmd).withDryRun(cmd)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		addon, err := server.Addons().Get(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		change := &v1.AddonChange{Name: args[0], Settings: map[string]v1.AddonSettings{}}
		for _, cluster := range args[1:] {
			settings := settingsIn(addon, cluster)
			if err := edit(&settings, versionIn(addon, cluster)); err != nil {
				return fmt.Errorf("cluster %s: %w", cluster, err)
			}
			change.Settings[cluster] = withReason(settings, *reason)
		}
		a.Message = cmp.Or(a.Message, *reason)
		return a.apply(cmd, server, v1.Change{Addon: change})
	})
}

// withReason keeps the earlier reason if there is no new one, and drops it with the last setting.
func withReason(settings v1.AddonSettings, reason string) v1.AddonSettings {
	reason = cmp.Or(reason, settings.Reason)
	settings.Reason = ""
	if !settings.IsZero() {
		settings.Reason = reason
	}
	return settings
}

func settingsIn(addon *v1.Addon, cluster string) v1.AddonSettings {
	i := slices.IndexFunc(addon.Status.Exceptions, func(e v1.AddonException) bool { return e.Cluster == cluster })
	if i < 0 {
		return v1.AddonSettings{}
	}
	return addon.Status.Exceptions[i].AddonSettings
}

// versionIn returns 0 if the cluster does not have the add-on.
func versionIn(addon *v1.Addon, cluster string) int {
	i := slices.IndexFunc(addon.Status.Clusters, func(c v1.AddonInCluster) bool { return c.Cluster == cluster })
	if i < 0 {
		return 0
	}
	return addon.Status.Clusters[i].Version
}

func deleteAddonCommand() *cobra.Command {
	cmd := addonKind().command("NAME", "Delete an add-on, and remove it from every cluster after approval")
	cmd.Args = arguments(1, 1)
	a := addApplying(cmd).withPolicy(cmd).withDryRun(cmd)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		return a.apply(cmd, server, v1.Change{Addon: &v1.AddonChange{Name: args[0], Remove: true}})
	})
}

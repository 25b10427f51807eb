package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

func profileKind() kind {
	return source[v1.Profile]{
		list: lister((*client.Client).Profiles), one: getter((*client.Client).Profiles), describe: describeProfile,
		heading: []any{"NAME", "READY", "CLUSTERS", "BEHIND"},
		row: func(p *v1.Profile) []any {
			behind := "-"
			if len(p.Status.Behind) > 0 {
				behind = problem.Names("cluster", p.Status.Behind)
			}
			return []any{p.Metadata.Name, p.Status.Manifests.Ready.Status, p.Status.Clusters, behind}
		},
	}.documentKind(v1.KindProfile)
}

func describeProfile(w io.Writer, p *v1.Profile) {
	ready := p.Status.Manifests.Ready
	printFacts(
		w,
		table{
			{"Name:", p.Metadata.Name},
			{"Ready:", ready.Status},
			{"Because:", ready.Message},
			{"Clusters:", p.Status.Clusters},
			{"Behind:", strings.Join(p.Status.Behind, ", ")},
		},
	)
	secrets := table{{"SECRET", "FOR", "STATUS", "MESSAGE"}}
	for _, selection := range p.Status.Manifests.Selections {
		for i, side := range [][]v1.SecretStatus{selection.Client, selection.Platform} {
			for _, s := range side {
				secrets.add(s.SecretRef.Name, []string{"the cluster", "the management cluster"}[i], s.Status, s.Message)
			}
		}
	}
	printSection(w, "Secrets", secrets)
	fmt.Fprintln(w)
	_ = printYAML(w, p.Spec) // It was read from JSON.
}

func profileCommand() *cobra.Command {
	reset := &cobra.Command{Use: "reset", Short: "Give the default profile the installation's settings again, through a plan", Args: arguments(0, 1)}
	a := addApplying(reset).withPolicy(reset).withDryRun(reset)
	return parent("profile", "Reset the default profile", withServer(reset, func(cmd *cobra.Command, server *client.Client, args []string) error {
		if len(args) > 0 && args[0] != v1.DefaultProfile {
			return errors.New("only " + v1.DefaultProfile + " can be reset")
		}
		empty := v1.ProfileDocument{Header: v1.KindProfile.Header(v1.DefaultProfile, nil)}
		return a.apply(cmd, server, v1.Change{Documents: []v1.LocatedNode{{Content: tree.From(empty, v1.Position{})}}})
	}))
}

func refreshProfileCommand() *cobra.Command {
	cmd := aboutCluster(
		"refresh-profile (NAME... | --profile PROFILE)",
		"Give clusters their profile's settings and manifests as those are now, through a plan",
	)
	cmd.Args = arguments(0, math.MaxInt)
	of := cmd.Flags().String("profile", "", "all clusters that have this profile")
	a := addApplying(cmd).withPolicy(cmd).withDryRun(cmd)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, names []string) error {
		if len(names) == 0 && *of == "" {
			return errors.New("name the clusters, or their profile with --profile; slipway get profiles shows which are behind")
		}
		return a.apply(cmd, server, v1.Change{Refresh: &v1.Refresh{Clusters: names, Profile: *of}})
	})
}

// addProfileSettings adds the flags for what an installation sets for all profiles. Offline commands take them too, to render as that server does.
func addProfileSettings(cmd *cobra.Command) func() (profile.Installation, error) {
	groups := cmd.Flags().StringSlice(
		"platform-api-group",
		profile.ClusterAPIGroups(),
		"the API groups that profiles' platform manifests may be of; the core group is core",
	)
	file := cmd.Flags().String("profile-defaults", "", "a file with one ClusterProfile: the installation's settings, which fill in the default profile")
	return func() (profile.Installation, error) {
		installation := profile.Installation{PlatformGroups: append([]string{}, *groups...)}
		if *file == "" {
			return installation, nil
		}
		set, problems := readSet(cmd, pinNone, []string{*file})
		if len(set.Profiles) != 1 && !problems.Failed() {
			return installation, fmt.Errorf("--profile-defaults: %s must hold one ClusterProfile", *file)
		}
		for _, doc := range set.Profiles {
			profile.Unmask(doc, v1.ProfileSpec{}, false)
			problems.Merge(append(doc.Problems, blueprint.CheckSettings(doc.Node.Get("spec"))...))
			installation.Defaults = doc
		}
		if problems.Failed() {
			return installation, problems
		}
		return installation, nil
	}
}

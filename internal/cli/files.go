package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/fleet/folder"
	"github.com/slipway-fleet/slipway/internal/kube/kustomizer"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/flux"
	"github.com/slipway-fleet/slipway/internal/render/profile"
	"github.com/slipway-fleet/slipway/internal/render/validate"
	"github.com/slipway-fleet/slipway/internal/rollout"
)

// files is the flags of a command that reads documents.
type files struct {
	paths []string
	// crds and set are for offline commands.
	crds, set []string
	profiles  func() (profile.Installation, error)
	flux      func() (*flux.Library, error)
	// source, prune and overwrite are for commands that change the server.
	source           string
	prune, overwrite bool
}

func addFiles(cmd *cobra.Command) *files {
	f := &files{}
	cmd.Flags().StringArrayVarP(&f.paths, "filename", "f", nil, "a file, a folder, or - for standard input; may repeat")
	return f
}

// withCRDs adds what an offline command needs to check documents as a server would.
func (f *files) withCRDs(cmd *cobra.Command) *files {
	cmd.Flags().StringArrayVar(&f.crds, "crds", nil, "a file or folder of CRDs to check custom resources against; may repeat")
	f.profiles, f.flux = addProfileSettings(cmd), addFluxManifests(cmd)
	return f
}

func (f *files) withSet(cmd *cobra.Command) *files {
	cmd.Flags().StringArrayVar(
		&f.set,
		"set",
		nil,
		"KEY=VALUE in place of a placeholder: a generated value, a dc_ variable or a kept password; may repeat",
	)
	return f
}

const revealFlag = "reveal"

// withReveal is for a command that prints or saves objects. Without the flag, it gets placeholders for what SOPS has hidden.
func (f *files) withReveal(cmd *cobra.Command) *files {
	cmd.Flags().Bool(revealFlag, false, "use what SOPS has hidden, in place of placeholders")
	return f
}

func (f *files) withSource(cmd *cobra.Command) *files {
	cmd.Flags().StringVar(&f.source, "source", "", "mark the documents as managed by this source, such as a Git repository")
	cmd.Flags().BoolVar(&f.prune, "prune", false, "delete what the source manages and the files lack; this needs approval")
	cmd.Flags().BoolVar(&f.overwrite, "overwrite", false, "let the source overwrite edits from elsewhere")
	return f
}

var errNoFiles = errors.New("name the documents with -f PATH")

func readSet(cmd *cobra.Command, pins pinning, paths []string, except ...string) (*document.Set, v1.Problems) {
	nodes, problems := readDocuments(cmd, pins, paths, except...)
	set, unreadable := document.Decode(nodes)
	return set, append(problems, unreadable...)
}

// change reads documents for the server. If some cannot be read, it has the
// server check the rest, so that one run still reports every error.
func (f *files) change(cmd *cobra.Command, server *client.Client) (change v1.Change, err error) {
	if len(f.paths) == 0 {
		return change, errNoFiles
	}
	nodes, problems := readDocuments(cmd, pinExact, f.paths)
	if len(nodes) == 0 && problems.Failed() {
		return change, problems
	}
	for _, node := range nodes {
		change.Documents = append(change.Documents, v1.Locate(node))
	}
	change.Source, change.Overwrite = f.source, f.overwrite
	if !problems.Failed() {
		change.Prune = f.prune
		for _, warning := range problems {
			fmt.Fprintln(cmd.ErrOrStderr(), warning.Error())
		}
		return change, nil
	}
	change.Then = v1.ThenCheck
	p, err := propose(cmd, server, change)
	more, ok := errors.AsType[v1.Problems](err)
	if ok {
		problems.Merge(more)
	} else if err == nil {
		problems.Merge(p.Errors())
	}
	return change, problems
}

func isKind(kinds ...string) func(v1.LocatedNode) bool {
	return func(doc v1.LocatedNode) bool { return slices.Contains(kinds, doc.Content.TextOf("kind")) }
}

// offline is documents with all that working on them without a server needs.
type offline struct {
	set      *document.Set
	env      render.Environment
	problems v1.Problems
}

func (f *files) offline(cmd *cobra.Command) (*offline, error) {
	if len(f.paths) == 0 {
		return nil, errNoFiles
	}
	o := &offline{env: render.Environment{Set: map[string]string{}, Kustomize: kustomizer.New().Builder(cmd.Context())}}
	for _, setting := range f.set {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			return nil, errors.New("--set takes KEY=VALUE")
		}
		if hidden.IsCiphertext(value) {
			return nil, fmt.Errorf("--set %s: %s", key, hidden.NotAValue)
		}
		o.env.Set[key] = value
	}
	var err error
	if o.env.Profiles, err = f.profiles(); err != nil {
		return nil, err
	}
	if o.env.Flux, err = f.flux(); err != nil {
		return nil, err
	}
	o.set, o.problems = readSet(cmd, pinAny, f.paths, f.excludedPaths(cmd)...)
	crds, problems := folder.Manifests(f.crds)
	o.problems.Merge(problems)
	o.env.Validator, problems = validate.New(crds)
	o.problems.Merge(problems)
	return o, nil
}

// excludedPaths returns the paths that hold no documents, although they may lie in the fleet's folder.
func (f *files) excludedPaths(cmd *cobra.Command) []string {
	dir := cmd.Flag("flux-manifests").Value.String()
	if dir != "" {
		return append(slices.Clone(f.crds), dir)
	}
	return f.crds
}

// prepare works out the fleet, and adds the problems that are not any one cluster's.
func (o *offline) prepare() *render.Fleet {
	fleet := render.Prepare(o.set, render.Stored{}, o.env)
	o.problems.Merge(fleet.Problems())
	o.problems.Merge(rollout.Check(o.set.Policies))
	_, unknown := fleet.Placeholders()
	for _, name := range unknown {
		o.problems.Add(
			v1.Position{},
			name,
			"--set: %s is not a generated value, a dc_ variable or a kept password; a parameter's value belongs in its cluster",
			name,
		)
	}
	return fleet
}

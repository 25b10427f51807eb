package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/folder"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/engine"
	"github.com/slipway-fleet/slipway/internal/render/flux"
	"github.com/slipway-fleet/slipway/internal/render/validate"
)

func fluxBuildCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build -f PATH",
		Short: "Print a FluxInstance as plain manifests",
		Long: `Print a FluxInstance as plain manifests, without a server. It warns of what lint does.

Other documents and files are passed over, so PATH may be a whole repository. With --out, each file
that has an instance gets one of the same name and place there. If one has errors, nothing is written.`,
		Example: `  slipway flux build -f flux-instance.yaml
  slipway flux build -f fleet-infra --out build`,
		Args: arguments(0, 0),
	}
	files := addFiles(cmd)
	library := addFluxManifests(cmd)
	out := cmd.Flags().String("out", "", "write to this folder instead of printing")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if len(files.paths) == 0 {
			return errNoFiles
		}
		env := render.Environment{}
		env.Validator, _ = validate.New(nil) // It is given no CRD to find fault with.
		if env.Flux, err = library(); err != nil {
			return err
		}
		built, problems := buildInstances(cmd, files.paths, env)
		switch {
		case problems.Failed():
		case len(built) == 0:
			return fmt.Errorf("there is no FluxInstance in %s", strings.Join(files.paths, ", "))
		case *out != "":
			err = writeInstances(cmd, *out, built)
		case len(built) > 1:
			return fmt.Errorf("there are %d instances, each for its own cluster; name one file, or write them all with --out DIR", len(built))
		default:
			_, err = cmd.OutOrStdout().Write(built[0].manifests)
		}
		if err != nil {
			return err
		}
		return conclude(cmd, problems)
	}
	return cmd
}

// builtInstance has the name of its file within the path that was given.
type builtInstance struct {
	name      string
	manifests []byte
}

func buildInstances(cmd *cobra.Command, paths []string, env render.Environment) (built []builtInstance, problems v1.Problems) {
	for _, path := range paths {
		texts, unread := folder.Texts(path, cmd.InOrStdin())
		problems.Merge(unread)
		for _, file := range texts {
			if file.Name != path && path != "-" &&
				!bytes.Contains(file.Text, []byte(flux.APIGroup)) { // A repository also has templates, which are not YAML.
				continue
			}
			name, err := filepath.Rel(path, file.Name)
			if path == "-" {
				name = "flux.yaml"
			} else if err != nil || name == "." {
				name = filepath.Base(file.Name)
			}
			source := engine.Source{Text: string(file.Text), At: v1.Position{File: file.Name}, Block: true}
			absolute, _ := filepath.Abs(file.Name) // Without it, only a warning is lost.
			objects, found := render.Flux(
				cmd.Context(),
				source,
				env,
				flux.SaysProduction(filepath.Base(filepath.Dir(absolute))) || flux.SaysProduction(name),
			)
			if found.Failed() && strings.Contains(source.Text, "{{") {
				found.Warn(source.At, "", "this file is read as plain YAML; if it is a template's body, use slipway render")
			}
			manifests, err := revision.YAML(problem.Printable(filepath.ToSlash(name)), []v1.ObjectGroup{{Name: "Flux", Objects: objects}})
			problems.Merge(found)
			if err != nil {
				problems.Add(source.At, "", "%v", err)
			} else if len(objects) > 0 {
				built = append(built, builtInstance{name, manifests})
			}
		}
	}
	return built, problems
}

func writeInstances(cmd *cobra.Command, dir string, built []builtInstance) error {
	for i, b := range built {
		path := filepath.Join(dir, b.name)
		if slices.ContainsFunc(built[:i], func(other builtInstance) bool { return other.name == b.name }) {
			return fmt.Errorf("two instances would be written to %s; give the folder that holds both with -f", path)
		}
		if there, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) && !revision.IsYAML(there) {
			return fmt.Errorf("%s was not written by Slipway, so it is not overwritten; give --out another folder", path)
		}
	}
	for _, b := range built {
		path := filepath.Join(dir, b.name)
		if err := writeFile(path, b.manifests); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), path)
	}
	return nil
}

package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/parallel"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

func renderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render -f PATH",
		Short: "Print the objects that each cluster should have",
		Long: `Print the objects that each cluster should have, without a server.

Passwords from your files are printed. Generated values and dc_ variables are placeholders unless
--set supplies them. A cluster with errors gets no objects; the others are still printed.`,
		Example: `  slipway render -f fleet --cluster dev
  slipway render -f fleet --out build
  slipway render -f fleet -o json --set dc_domain=slipway.example.org`,
		Args: arguments(0, 0),
	}
	files := addFiles(cmd).withCRDs(cmd).withSet(cmd)
	format := addFormat(cmd, "yaml", "json")
	only := cmd.Flags().String("cluster", "", "render only this cluster")
	out := cmd.Flags().String(
		"out",
		"",
		"write DIR/CLUSTER/SECTION.yaml instead of printing; for a Deckhouse template also dhctl/{ssh,config,resources}.yaml",
	)
	cmd.MarkFlagsMutuallyExclusive("out", "output")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o, err := files.offline(cmd)
		if err != nil {
			return err
		}
		fleet := o.prepare()
		o.set = nil // The fleet has all that is needed, in a fraction of the memory.
		used, _ := fleet.Placeholders()
		if len(used) > 0 && len(fleet.Clusters) > 0 {
			o.problems.Warn(
				v1.Position{},
				"",
				"only a server has real values for %s, so these are placeholders; supply one with --set KEY=VALUE",
				strings.Join(used, ", "),
			)
		}
		p := printer{encode: revisionYAML}
		if *out != "" {
			p.encode = filesIn(*out)
		} else if format.value == "json" {
			p = printer{encode: revisionJSON, open: "{\"clusters\":[\n", between: ",\n", close: "\n]}\n"}
		}
		if err := p.print(cmd, o.pick(fleet, *only), &o.problems); err != nil {
			return err
		}
		return conclude(cmd, o.problems)
	}
	return cmd
}

// pick returns the named cluster, or all if there is no name.
func (o *offline) pick(fleet *render.Fleet, name string) []*render.Cluster {
	if name == "" {
		return fleet.Clusters
	}
	var names []string
	for _, c := range fleet.Clusters {
		names = append(names, c.Spec.Name)
	}
	i := slices.Index(names, name)
	if i >= 0 {
		return fleet.Clusters[i : i+1]
	}
	o.problems.Add(v1.Position{}, "", "no cluster %q in these files%s", name, problem.Suggest(name, names))
	return nil
}

// printer renders on all cores and prints in order, holding only a few clusters at a time.
type printer struct {
	// encode gets an empty revision for a cluster that has errors.
	encode               func(cluster string, r *revision.Revision, failures v1.Problems) ([]byte, error)
	open, between, close string
}

func (p printer) print(cmd *cobra.Command, clusters []*render.Cluster, problems *v1.Problems) error {
	type rendered struct {
		text     []byte
		problems v1.Problems
		err      error
	}
	w := bufio.NewWriterSize(cmd.OutOrStdout(), 256<<10)
	fmt.Fprint(w, p.open)
	for c, r := range parallel.Map(clusters, func(c *render.Cluster) (r rendered) {
		var result *revision.Revision
		result, r.problems = c.Render(cmd.Context())
		r.text, r.err = p.encode(c.Spec.Name, cmp.Or(result, &revision.Revision{}), r.problems.Errors())
		for _, advice := range c.Advice {
			if advice.Field == "chart" { // It tells what the output leaves out.
				r.problems = append(r.problems, advice)
			}
		}
		return r
	}) {
		problems.Merge(r.problems)
		if c != clusters[0] {
			fmt.Fprint(w, p.between)
		}
		_, err := w.Write(r.text)
		if err := cmp.Or(r.err, err, cmd.Context().Err()); err != nil {
			return err
		}
	}
	fmt.Fprint(w, p.close)
	return w.Flush()
}

func revisionYAML(cluster string, r *revision.Revision, _ v1.Problems) ([]byte, error) {
	return revision.YAML(cluster, r.Sections())
}

// revisionJSON writes the objects as they are: encoding/json would read each one through again.
func revisionJSON(cluster string, r *revision.Revision, failures v1.Problems) ([]byte, error) {
	size, sections := 256, r.Sections()
	for _, object := range revision.Objects(sections) {
		size += len(object.JSON) + 1
	}
	out := append(v1.AppendJSONString(append(make([]byte, 0, size), `{"name":`...), cluster), `,"sections":[`...)
	for _, section := range sections {
		out = append(v1.AppendJSONString(append(out, `{"name":`...), section.Name), `,"objects":[`...)
		for _, object := range section.Objects {
			out = append(append(out, object.JSON...), ',')
		}
		out = append(bytes.TrimSuffix(out, []byte(",")), "]},"...)
	}
	list, err := json.Marshal(failures)
	return fmt.Appendf(bytes.TrimSuffix(out, []byte(",")), `],"errors":%s}`, list), err
}

func filesIn(dir string) func(string, *revision.Revision, v1.Problems) ([]byte, error) {
	return func(cluster string, r *revision.Revision, failures v1.Problems) ([]byte, error) {
		if len(failures) > 0 {
			return nil, nil
		}
		folder := filepath.Join(dir, cluster)
		if err := writeSections(folder, cluster, r.Sections()); err != nil {
			return nil, err
		}
		forDhctl := blueprint.ForDhctl(r)
		if forDhctl != nil {
			return nil, writeSections(filepath.Join(folder, "dhctl"), cluster, forDhctl)
		}
		_ = removeRendered(filepath.Join(folder, "dhctl")) // Most often there is none.
		return nil, nil
	}
}

// writeSections writes each to a file that only its owner can read, since it may hold passwords.
// Windows allows no colon in a name, and no group has a +.
func writeSections(folder, cluster string, sections []v1.ObjectGroup) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	if err := removeRendered(folder); err != nil {
		return fmt.Errorf("remove the earlier output: %w", err)
	}
	for i, section := range sections {
		text, err := revision.YAML(cluster, sections[i:i+1])
		if err != nil {
			return fmt.Errorf("write %s as YAML: %w", section.Name, err)
		}
		file := strings.ReplaceAll(section.Name, ":", "+") + ".yaml"
		if err := os.WriteFile(filepath.Join(folder, file), text, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// removeRendered deletes what an earlier render wrote, so that a group that is gone leaves no file. Other files stay.
func removeRendered(folder string) error {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		text, _ := os.ReadFile(path)
		if revision.IsYAML(text) { // What cannot be read was not written here.
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

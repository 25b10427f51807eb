package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/progress"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
	"github.com/slipway-fleet/slipway/internal/server"
)

func renderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render -f PATH",
		Short: "Print the objects that each cluster should have",
		Long: `Print the objects that each cluster should have, without a server.

Passwords from your files are printed, but what SOPS has hidden only with --reveal.
Generated values and dc_ variables are placeholders unless --set supplies them.
A cluster with errors gets no objects; the others are still printed.
The objects of each add-on follow those of the cluster's own template.`,
		Example: `  slipway render -f fleet --cluster dev
  slipway render -f fleet --cluster dev/cert-manager
  slipway render -f fleet --out build
  slipway render -f fleet -o json --set dc_domain=slipway.example.org`,
		Args: arguments(0, 0),
	}
	files := addFiles(cmd).withCRDs(cmd).withSet(cmd).withReveal(cmd)
	format := addFormat(cmd, "yaml", "json")
	only := cmd.Flags().String("cluster", "", "render only this cluster, or as CLUSTER/ADDON one of its add-ons")
	out := cmd.Flags().String(
		"out",
		"",
		"write DIR/CLUSTER/[addons/ADDON/]SECTION.yaml instead of printing; for a Deckhouse template also dhctl/{ssh,config,resources}.yaml",
	)
	cmd.MarkFlagsMutuallyExclusive("out", "output")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// Rendering keeps nothing, so each collection only goes through the same fleet again.
		go server.PaceCollector(cmd.Context(), server.Pace{RoomyHeap: 352 << 20, LeastGrowth: 150, MostGrowth: 500})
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
		cluster, addon := v1.SplitUnit(*only)
		p := printer{encode: clusterYAML}
		if *out != "" {
			p.encode = filesIn(*out, addon == "")
		} else if format.value == "json" {
			p = printer{encode: clusterJSON, open: "{\"clusters\":[\n", between: ",\n", close: "\n]}\n"}
		}
		p.addon = addon
		if err := p.print(cmd, o.pick(fleet, cluster, addon), &o.problems); err != nil {
			return err
		}
		return conclude(cmd, o.problems)
	}
	return cmd
}

// pick returns the units of the named cluster, or of all if there is no name. An add-on that is named must be among them.
func (o *offline) pick(fleet *render.Fleet, name, addon string) [][]*render.Cluster {
	clusters := fleet.ByCluster()
	if name == "" {
		return clusters
	}
	var names, addons []string
	for _, units := range clusters {
		names = append(names, units[0].Spec.Cluster())
	}
	i := slices.Index(names, name)
	if i < 0 {
		o.problems.Add(v1.Position{}, "", "no cluster %q in these files%s", name, problem.Suggest(name, names))
		return nil
	}
	for _, unit := range clusters[i][1:] {
		if unit.Spec.Installed() {
			addons = append(addons, unit.Spec.AddonName())
		}
	}
	if addon != "" && !slices.Contains(addons, addon) {
		o.problems.Add(v1.Position{}, "", "cluster %s has no add-on %q%s", name, addon, problem.Suggest(addon, addons))
		return nil
	}
	return clusters[i : i+1]
}

// printer renders on all cores and prints in order, holding only a few clusters at a time.
type printer struct {
	// encode appends a cluster's own template, and the add-ons that it has.
	encode               func(out []byte, own renderedUnit, addons []renderedUnit) ([]byte, error)
	open, between, close string
	// addon is the only one whose objects are printed, or "".
	addon string
}

// encodedCluster is the output for one cluster, with its problems.
type encodedCluster struct {
	text     *[]byte
	problems v1.Problems
	err      error
}

func (p printer) print(cmd *cobra.Command, clusters [][]*render.Cluster, problems *v1.Problems) error {
	defer showProgress(cmd)()
	w := bufio.NewWriterSize(cmd.OutOrStdout(), 256<<10)
	fmt.Fprint(w, p.open)
	buffers := sync.Pool{New: func() any { return new([]byte) }}
	work := func(units []*render.Cluster) encodedCluster {
		return p.render(cmd.Context(), units, buffers.Get().(*[]byte))
	}
	for units, r := range progress.MapClusters(cmd.Context(), "Rendered", clusters, work) {
		problems.Merge(r.problems)
		if units[0] != clusters[0][0] {
			fmt.Fprint(w, p.between)
		}
		_, err := w.Write(*r.text)
		buffers.Put(r.text)
		if err := cmp.Or(r.err, err, cmd.Context().Err()); err != nil {
			return err
		}
	}
	fmt.Fprint(w, p.close)
	return w.Flush()
}

func (p printer) render(ctx context.Context, units []*render.Cluster, buffer *[]byte) encodedCluster {
	r := encodedCluster{text: buffer}
	rendered := renderUnits(ctx, units)
	for _, unit := range rendered {
		r.problems = append(r.problems, unit.problems...)
		for _, advice := range unit.Advice {
			if advice.Field == "chart" { // It tells what the output leaves out.
				r.problems = append(r.problems, advice)
			}
		}
	}
	own := rendered[0]
	if p.addon != "" {
		own.result = nil
	}
	addons := slices.DeleteFunc(rendered[1:], func(unit renderedUnit) bool {
		return !unit.Spec.Installed() || p.addon != "" && p.addon != unit.Spec.AddonName()
	})
	*buffer, r.err = p.encode((*buffer)[:0], own, addons)
	return r
}

func clusterYAML(out []byte, own renderedUnit, addons []renderedUnit) ([]byte, error) {
	for _, unit := range append([]renderedUnit{own}, addons...) {
		text, err := revision.YAML(unit.Spec.Name, unit.sections())
		if err != nil {
			return nil, err
		}
		out = append(out, text...)
	}
	return out, nil
}

func clusterJSON(out []byte, own renderedUnit, addons []renderedUnit) ([]byte, error) {
	out, err := appendUnitJSON(out, own.Spec.Name, own)
	if err != nil || len(addons) == 0 {
		return append(out, '}'), err
	}
	out = append(out, `,"addons":[`...)
	for _, addon := range addons {
		if out, err = appendUnitJSON(out, addon.Spec.AddonName(), addon); err != nil {
			return nil, err
		}
		out = append(out, "},"...)
	}
	return append(bytes.TrimSuffix(out, []byte(",")), "]}"...), nil
}

// appendUnitJSON leaves the closing brace out. It writes the objects as they are: encoding/json would read each one through again.
func appendUnitJSON(out []byte, name string, unit renderedUnit) ([]byte, error) {
	size, sections := 256, unit.sections()
	for _, object := range revision.Objects(sections) {
		size += len(object.JSON) + 1
	}
	out = append(v1.AppendJSONString(append(slices.Grow(out, size), `{"name":`...), name), `,"sections":[`...)
	for _, section := range sections {
		out = append(v1.AppendJSONString(append(out, `{"name":`...), section.Name), `,"objects":[`...)
		for _, object := range section.Objects {
			out = append(append(out, object.JSON...), ',')
		}
		out = append(bytes.TrimSuffix(out, []byte(",")), "]},"...)
	}
	list, err := json.Marshal(unit.problems.Errors())
	return fmt.Appendf(bytes.TrimSuffix(out, []byte(",")), `],"errors":%s`, list), err
}

// filesIn leaves the files of a unit that has errors as they are. If it gets whole clusters, it deletes those of add-ons that are gone.
func filesIn(dir string, whole bool) func([]byte, renderedUnit, []renderedUnit) ([]byte, error) {
	return func(_ []byte, own renderedUnit, addons []renderedUnit) ([]byte, error) {
		if own.problems.Failed() {
			return nil, nil
		}
		folder := filepath.Join(dir, own.Spec.Name)
		for _, addon := range addons {
			if addon.result == nil {
				continue
			}
			if err := writeSections(filepath.Join(folder, "addons", addon.Spec.AddonName()), addon.Spec.Name, addon.sections()); err != nil {
				return nil, err
			}
		}
		if !whole || own.result == nil {
			return nil, nil
		}
		if err := removeOtherAddons(filepath.Join(folder, "addons"), addons); err != nil {
			return nil, fmt.Errorf("remove the earlier output: %w", err)
		}
		return nil, writeTemplateFiles(folder, own)
	}
}

func writeTemplateFiles(folder string, own renderedUnit) error {
	if err := writeSections(folder, own.Spec.Name, own.sections()); err != nil {
		return err
	}
	forDhctl := blueprint.ForDhctl(own.result)
	if forDhctl != nil {
		return writeSections(filepath.Join(folder, "dhctl"), own.Spec.Name, forDhctl)
	}
	_ = removeRendered(filepath.Join(folder, "dhctl")) // Most often there is none.
	return nil
}

func removeOtherAddons(folder string, kept []renderedUnit) error {
	entries, _ := os.ReadDir(folder) // A cluster with no add-ons has no such folder.
	for _, entry := range entries {
		if !entry.IsDir() || slices.ContainsFunc(kept, func(unit renderedUnit) bool { return unit.Spec.AddonName() == entry.Name() }) {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		if err := removeRendered(path); err != nil {
			return err
		}
		_ = os.Remove(path) // It stays if it has other files.
	}
	return nil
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

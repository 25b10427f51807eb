package flux

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/internal/cli/importer/repository"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

func (c *cluster) readRelease(o *object) error {
	o.used = true
	spec := o.In("spec")
	if spec.In("kubeConfig").IsSet() {
		return errRemote
	}
	chart, err := c.chartOf(o)
	if err != nil {
		return err
	}
	target := spec.Text("targetNamespace")
	name := spec.Text("releaseName")
	if name == "" {
		name = strings.TrimPrefix(target+"-"+o.name, "-")
	}
	release := &importer.Release{Name: shorten(name), Namespace: cmp.Or(target, o.namespace), Chart: chart}
	if err := c.readValues(o, release); err != nil {
		return err
	}
	o.unit = &importer.Unit{Name: o.name, Subject: o.id.String(), At: o.At(), Cluster: c.name, Release: release}
	o.dependsOn = spec.Items("dependsOn")
	if spec.Bool("install", "createNamespace") {
		o.unit.NewNamespace = importer.HelmNamespace(release.Namespace)
	}
	for _, rule := range spec.Items("driftDetection", "ignore") {
		ignored := v1.IgnoreRule{Paths: rule.Texts("paths")}
		if slices.Contains(ignored.Paths, "") {
			ignored.Paths = []string{"/*"}
		}
		if err := rule.Take("target").Decode(&ignored.Target); err != nil {
			return fmt.Errorf("%s.target is not a target of a patch", rule.Path)
		}
		o.unit.IgnoreFields = append(o.unit.IgnoreFields, ignored)
	}
	readPolicies(o)
	return nil
}

// readPolicies takes the settings with which Flux does what Slipway does, and doubts those that change the objects.
func readPolicies(o *object) {
	const noPatches = "an add-on's objects cannot be patched; " +
		"set this through the chart's values, or move the group to the cluster, which has patches"
	spec := o.In("spec")
	o.doubt(spec.In("suspend"), "it is suspended, so the cluster may have something older")
	o.doubt(spec.In("postRenderers"), noPatches)
	o.doubt(spec.In("commonMetadata"), noPatches)
	o.doubt(spec.In("upgrade", "preserveValues"), "the release also has the values of its earlier versions; add those from helm get values")
	o.doubt(spec.In("install", "disableHooks"), "Slipway would run the chart's hooks")
	o.doubt(spec.In("upgrade", "disableHooks"), "Slipway would run the chart's hooks")
	o.doubt(spec.In("install", "skipCRDs"), importer.AppliesCRDs)
	if !spec.In("install", "crds").TakeIf("Create", "CreateReplace") {
		o.doubt(spec.In("install", "crds"), importer.AppliesCRDs)
	}
	spec.In("upgrade", "crds").TakeIf("CreateReplace")
	spec.In("driftDetection", "mode").TakeIf("enabled")
	spec.In("test", "enable").TakeIf("false")
}

// shorten fits a name into Helm's limit as helm-controller does.
func shorten(name string) string {
	const longest, hashLength = 53, 12
	if len(name) <= longest {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", name[:longest-hashLength-1], sum[:hashLength/2])
}

func (c *cluster) chartOf(release *object) (importer.Chart, error) {
	ref := release.In("spec", "chartRef")
	if ref.Node == nil {
		return c.helmChart(release, release.In("spec", "chart", "spec"), release.id)
	}
	wanted := referenceIn(ref, release.id)
	if wanted.kind == "ExternalArtifact" {
		from, err := c.source(wanted)
		if err != nil {
			return importer.Chart{}, err
		}
		release.doubts = append(release.doubts, from.doubts...)
		return from.tree.Chart(chartFolder(from.tree))
	}
	o, err := c.find(wanted)
	if err != nil {
		return importer.Chart{}, err
	}
	spec := o.In("spec")
	if wanted.kind == "HelmChart" {
		return c.helmChart(release, spec, o.id)
	}
	chart := importer.OCIChart(spec.Text("url"), cmp.Or(spec.Text("ref", "semver"), spec.Text("ref", "tag")))
	chart.PlainHTTP = spec.Bool("insecure")
	const unpinned = "a chart is named by its version; write the one that this stands for"
	release.doubt(spec.In("ref", "digest"), "a chart is named by its version; check that slipway.lock pins the same chart")
	release.doubt(spec.In("ref", "semverFilter"), unpinned)
	if _, err := semver.NewConstraint(chart.Version); err != nil {
		chart.Version = "*"
		release.doubts = append(release.doubts, doubt{spec.At("ref"), "spec.ref", unpinned})
	}
	c.List(c.name, importer.Note{Position: ref.At(), Effect: importer.Dropped, Subject: release.id.String(), Field: ref.Path,
		Message: versionLabel})
	return chart, nil
}

// chartFolder returns the folder of an artifact's chart, which is its top or one below.
func chartFolder(files *repository.Tree) string {
	for _, name := range files.Names(".") {
		dir, isChart := strings.CutSuffix(name, "/Chart.yaml")
		if isChart && !strings.Contains(dir, "/") && !files.IsFile("Chart.yaml") {
			return dir
		}
	}
	return "."
}

// helmChart reads the spec of a HelmChart, or the template of one in a HelmRelease.
func (c *cluster) helmChart(release *object, spec importer.Fields, owner id) (importer.Chart, error) {
	if spec.Node == nil {
		return importer.Chart{}, errors.New("it has neither spec.chart nor spec.chartRef")
	}
	wanted := referenceIn(spec.In("sourceRef"), owner)
	version := cmp.Or(spec.Text("version"), "*")
	spec.In("reconcileStrategy").TakeIf("ChartVersion")
	if wanted.kind != "HelmRepository" {
		return c.chartInSource(release, spec, wanted)
	}
	o, err := c.find(wanted)
	if err != nil {
		return importer.Chart{}, err
	}
	o.Take("spec", "type") // The URL tells that.
	o.In("spec", "provider").TakeIf("generic")
	isInChart := func(file string) bool { return file != "values.yaml" && file != "./values.yaml" }
	if slices.ContainsFunc(spec.Texts("valuesFiles"), isInChart) || spec.In("valuesFile").IsSet() {
		release.doubts = append(release.doubts, doubt{spec.At("valuesFiles"), spec.Path + ".valuesFiles",
			"these files are inside the chart, which the import does not fetch; merge them under the template's values.yaml"})
	}
	chart := importer.Chart{Repo: o.Text("spec", "url"), Name: spec.Text("chart"), Version: version, PlainHTTP: o.Bool("spec", "insecure")}
	if strings.HasPrefix(chart.Repo, "oci://") {
		inRegistry := importer.OCIChart(strings.TrimRight(chart.Repo, "/")+"/"+chart.Name, "")
		chart.Repo = inRegistry.Repo
		chart.Name = inRegistry.Name
	}
	return chart, nil
}

// chartInSource returns a chart from Git. As in Flux, valuesFiles take the place of its own defaults.
func (c *cluster) chartInSource(release *object, spec importer.Fields, wanted id) (importer.Chart, error) {
	from, err := c.source(wanted)
	if err != nil {
		return importer.Chart{}, err
	}
	release.doubts = append(release.doubts, from.doubts...)
	dir, err := repository.Join(".", spec.Text("chart"))
	if err != nil {
		return importer.Chart{}, fmt.Errorf("%s.chart: %w", spec.Path, err)
	}
	chart, err := from.tree.Chart(dir)
	if err != nil || !spec.In("valuesFiles").IsSet() {
		return chart, err
	}
	if chart.Files == nil {
		return importer.Chart{}, errors.New("valuesFiles cannot be applied to a chart's archive; unpack it")
	}
	defaults := importer.Map()
	ignoreMissing := spec.Bool("ignoreMissingValuesFiles")
	for _, written := range spec.Texts("valuesFiles") {
		name, err := repository.Join(".", written)
		if err != nil {
			return importer.Chart{}, fmt.Errorf("%s.valuesFiles: %w", spec.Path, err)
		}
		if ignoreMissing && !from.tree.IsFile(name) {
			continue
		}
		values, err := from.tree.Values(name)
		if err != nil {
			return importer.Chart{}, err
		}
		defaults = importer.Merge(defaults, values)
	}
	chart.Defaults = defaults
	chart.Files["values.yaml"], err = tree.YAML(defaults)
	return chart, err
}

// readValues merges valuesFrom in order, and then values. A reference with a targetPath wins over those.
func (c *cluster) readValues(o *object, release *importer.Release) error {
	inline := o.Take("spec", "values")
	if !inline.Absent() && inline.Kind != v1.MapNode {
		return errors.New("spec.values is not a map")
	}
	for _, ref := range o.Items("spec", "valuesFrom") {
		entry := c.valuesEntry(o, ref)
		target := ref.Text("targetPath")
		literal := ref.Bool("literal")
		var err error
		switch {
		case entry == nil:
		case target != "":
			release.AddValues(inline)
			if entry.Secret && !literal {
				entry.Text = c.typedForTarget(o, entry)
			}
			err = setTarget(release, target, entry, literal)
			inline = sameKeys(inline, release.Values())
		case entry.Secret:
			release.AddValues(tree.Text(entry.Text))
		default:
			entry, err = repository.Values(entry)
			release.AddValues(entry)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", ref.Path, err)
		}
	}
	release.AddValues(inline)
	return nil
}

// sameKeys returns the part of some values that has the keys of a model.
func sameKeys(model, values *v1.Node) *v1.Node {
	if model.Absent() {
		return model
	}
	if model.Kind != v1.MapNode || !values.Is(v1.MapNode) {
		return cmp.Or(values, model)
	}
	part := *model
	part.Items = nil
	for _, item := range model.Items {
		part.Items = append(part.Items, sameKeys(item, values.Get(item.Key)))
	}
	return &part
}

// valuesEntry returns the text that an item of valuesFrom names, or nil. That of a Secret is a placeholder, marked as secret.
func (c *cluster) valuesEntry(o *object, ref importer.Fields) *v1.Node {
	wanted := referenceIn(ref, o.id)
	key := cmp.Or(ref.Text("valuesKey"), "values.yaml")
	optional := ref.Bool("optional")
	var entries []*v1.Node
	found := c.objects[wanted]
	if found != nil {
		entries = entriesOf(found)
	}
	i := slices.IndexFunc(entries, func(entry *v1.Node) bool { return entry.Key == key })
	switch {
	case i >= 0 && wanted.kind == "ConfigMap" && !importer.IsEncrypted(entries[i].Text):
		return entries[i]
	case i >= 0:
		return &v1.Node{Text: c.textOf(found, entries[i], ""), At: entries[i].At, Secret: true}
	case optional:
		c.listOptional(o, ref, wanted)
	case wanted.kind == "Secret":
		origin := importer.SecretOrigin(ref.At(), wanted.namespace, wanted.name, key, true)
		return &v1.Node{Text: c.HideUnknown(origin, c.name), At: ref.At(), Secret: true}
	default:
		o.doubts = append(o.doubts, doubt{ref.At(), ref.Path, "the repository has no " + wanted.String() + " with that key; add its values to the template's"})
	}
	return nil
}

func setTarget(release *importer.Release, target string, entry *v1.Node, literal bool) error {
	text := entry.Text
	mode := importer.SetTyped
	isQuoted := func(quote string) bool { return strings.HasPrefix(text, quote) && strings.HasSuffix(text, quote) }
	if literal {
		mode = importer.SetLiteral
	} else if isQuoted(`"`) || isQuoted(`'`) {
		text = strings.Trim(text, `"'`)
		mode = importer.SetString
	}
	return release.Set(target, text, mode, entry.At)
}

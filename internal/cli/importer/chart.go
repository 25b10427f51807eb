package importer

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// Packed returns the archive of a chart that is not given by its repository.
func (c Chart) Packed() ([]byte, error) {
	if c.Files == nil {
		return c.Archive, nil
	}
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		header := &tar.Header{Name: "chart/" + name, Mode: 0o644, Size: int64(len(c.Files[name]))}
		if err := archive.WriteHeader(header); err != nil {
			return nil, fmt.Errorf("pack %s: %w", name, err)
		}
		if _, err := archive.Write(c.Files[name]); err != nil {
			return nil, fmt.Errorf("pack %s: %w", name, err)
		}
	}
	if err := archive.Close(); err != nil {
		return nil, fmt.Errorf("pack the chart: %w", err)
	}
	if err := zipped.Close(); err != nil {
		return nil, fmt.Errorf("compress the chart: %w", err)
	}
	return packed.Bytes(), nil
}

// MissingSubcharts returns the dependencies that a chart names and does not contain.
func MissingSubcharts(chart *helmchart.Chart) (missing []string) {
	for _, dependency := range chart.Metadata.Dependencies {
		if !slices.ContainsFunc(chart.Dependencies(), func(sub *helmchart.Chart) bool { return sub.Name() == dependency.Name }) {
			missing = append(missing, dependency.Name)
		}
	}
	return missing
}

// OCIChart returns the chart at oci://REGISTRY/PATH/NAME. A tag has _ where its version has +.
func OCIChart(address, tag string) Chart {
	repo, name := path.Split(strings.TrimRight(address, "/"))
	return Chart{Repo: strings.TrimSuffix(repo, "/"), Name: name, Version: strings.ReplaceAll(tag, "_", "+")}
}

// hideInChart takes the secrets out of a chart that is copied. It reports false after listing one that must stay in it.
func (f *Fleet) hideInChart(u *Unit) bool {
	chart := &u.Release.Chart
	chart.Files = maps.Clone(chart.Files)
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(chart.Files)), func(name string) bool { return !chartPart.MatchString(name) })
	for _, name := range names {
		line := secretLine(name, string(chart.Files[name]))
		if line > 0 {
			f.List(u.Cluster, Note{Position: v1.Position{File: path.Join(chart.Dir, name), Line: line}, Effect: NotImported,
				Subject: u.Subject,
				Message: "this file of its chart spells out a secret; have the chart take that from its values, and import again"})
			return false
		}
	}
	f.leaveOutSecretFiles(u)
	f.hideInDefaults(u.Release)
	for _, name := range names {
		if isDefaults(name) && commentsHoldSecret(textOf(chart.Files[name])) {
			chart.Files[name] = []byte(toYAML(chart.valuesIn(name)))
			f.List(u.Cluster, Note{Position: v1.Position{File: path.Join(chart.Dir, name)}, Effect: Dropped, Subject: u.Subject,
				Message: "this file of its chart is copied without its comments, since one seems to hold a secret"})
		}
	}
	return true
}

func isDefaults(name string) bool {
	return path.Base(name) == "values.yaml" && !strings.Contains(name, "templates/") && !strings.Contains(name, "crds/")
}

// valuesIn reads the values.yaml of a chart or a subchart.
func (c Chart) valuesIn(name string) *v1.Node {
	file := path.Join(c.Dir, name)
	text, _ := document.Text("", c.Files[name]) // Helm has loaded it.
	documents, problems := engine.Objects(file, text)
	if problems == nil && len(documents) == 1 {
		return documents[0]
	}
	values, _ := loader.LoadValues(bytes.NewReader(text)) // Helm also reads repeated keys and several documents.
	return tree.From(values, v1.Position{File: file})
}

// hideInDefaults moves the secrets among a chart's defaults to the release's values.
func (f *Fleet) hideInDefaults(r *Release) {
	values := r.Chart.Defaults
	if values == nil {
		values = r.Chart.valuesIn("values.yaml")
	}
	hidden := finder{func(path []any, value *v1.Node) string {
		origin := originOf("the defaults of chart "+r.Chart.Name, path, value)
		origin.Command = r.commandFor(path, " --all")
		return f.Hide(origin, value.Text)
	}}.walk(values, nil, nil, false)
	if !holdsPlaceholder(hidden) {
		return
	}
	defaults, secrets := separate(hidden)
	r.Chart.Files["values.yaml"], _ = tree.YAML(defaults) // It was read from YAML.
	layers := r.layers
	r.layers = nil
	for _, layer := range slices.Insert(layers, 0, secrets) {
		r.AddValues(layer)
	}
}

// separate splits values into those without secrets, and those with. A list stays whole, as Helm does not merge lists.
func separate(values *v1.Node) (plain, secrets *v1.Node) {
	if !holdsPlaceholder(values) {
		return values, nil
	}
	plain = &v1.Node{Kind: values.Kind, Key: values.Key}
	if values.Kind != v1.MapNode {
		return plain, values
	}
	secrets = &v1.Node{Kind: v1.MapNode, Key: values.Key}
	for _, item := range values.Items {
		without, with := separate(item)
		plain.Items = append(plain.Items, without)
		if with != nil {
			secrets.Items = append(secrets.Items, with)
		}
	}
	return plain, secrets
}

var (
	topLevelKey = regexp.MustCompile(`^(\w+):\s*["']?(\w*)`)
	literalData = regexp.MustCompile(`^ {1,4}[\w.-]+: +["']?[^\s"'{|>#][^{]*$`)
	privateKey  = regexp.MustCompile(`^\s*-----BEGIN [A-Z ]*PRIVATE KEY-----\s*[A-Za-z0-9+/]{40}`)
)

// secretLine returns the line of a private key or of a Secret's literal data in a file of a chart, or else 0.
func secretLine(name, text string) int {
	if isDefaults(name) {
		return 0
	}
	var kind, section string
	number, offset := 0, 0
	beforeKind := 0 // The line of literal data in a document whose kind is yet to come.
	for line := range strings.Lines(text) {
		number++
		if strings.HasPrefix(line, "---") {
			kind, section, beforeKind = "", "", 0
		}
		match := topLevelKey.FindStringSubmatch(line)
		if match != nil {
			section = match[1]
		}
		if match != nil && section == "kind" {
			kind = match[2]
			if kind == "Secret" && beforeKind > 0 {
				return beforeKind
			}
			beforeKind = 0
		}
		key, value, _ := strings.Cut(line, ":")
		isData := literalData.MatchString(line) &&
			(section == "data" || section == "stringData" && looksSecret([]string{key}, tree.Text(value)))
		if isData && kind == "Secret" {
			return number
		}
		if isData && kind == "" && beforeKind == 0 {
			beforeKind = number
		}
		if strings.Contains(line, "PRIVATE KEY") && privateKey.MatchString(text[offset:]) {
			return number
		}
		offset += len(line)
	}
	return 0
}

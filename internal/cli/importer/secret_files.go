package importer

import (
	"bytes"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// fileHoldsSecret also finds one in a comment, in a field that a patch replaces, or in a Secret that a patch deletes.
func fileHoldsSecret(saved []byte) bool {
	text := textOf(saved)
	return yamlHoldsSecret(text) || textHoldsSecret(text) || commentsHoldSecret(text)
}

// textOf returns a file as UTF-8, or as it is if it is not text.
func textOf(saved []byte) string {
	text, problems := document.Text("", saved)
	if problems != nil {
		return string(saved)
	}
	return string(text)
}

func yamlHoldsSecret(text string) bool {
	found := false
	documents, _ := engine.Objects("", []byte(text)) // Callers search what is not YAML as text.
	for _, doc := range documents {
		if len(doc.Get("secretGenerator").Children()) > 0 || doc.TextOf("kind") == "SecretGenerator" {
			return true
		}
		if slices.ContainsFunc(doc.Get("patches").Children(), func(item *v1.Node) bool { return yamlHoldsSecret(item.TextOf("patch")) }) {
			return true
		}
		finder{func([]any, *v1.Node) string {
			found = true
			return ""
		}}.walk(doc, nil, nil, false)
	}
	return found
}

var (
	comments     = regexp.MustCompile(`(?m)(?:^|[ \t])#.*(?:\n[ \t]*#.*)*`)
	commentStart = regexp.MustCompile(`(?m)^[ \t]*#+`)
)

// commentsHoldSecret reads each run of comments as text, and as the YAML that it may have been.
func commentsHoldSecret(text string) bool {
	return slices.ContainsFunc(comments.FindAllString(text, -1), func(run string) bool {
		run = commentStart.ReplaceAllString(run, "")
		return textHoldsSecret(run) || yamlHoldsSecret(run)
	})
}

// chartPart matches the files of a chart and its subcharts that Helm itself reads. Only .Files gives the others.
var chartPart = regexp.MustCompile(`^(?:charts/[^/]+/)*(?:(?:Chart|requirements|values)\.yaml|values\.schema\.json|` +
	`(?:templates|crds)/.*|charts/[^/]+\.tgz)$`)

// leftOutFile is a file of a unit's chart that is not copied.
type leftOutFile struct {
	unit *Unit
	name string
}

// leaveOutSecretFiles removes the files with a secret from a unit's chart, apart from those that Helm itself reads.
func (f *Fleet) leaveOutSecretFiles(u *Unit) {
	files := u.Release.Chart.Files
	for _, name := range slices.Sorted(maps.Keys(files)) {
		isKeyStore := slices.Contains([]string{".p12", ".pfx", ".jks", ".keystore", ".keytab"}, path.Ext(name))
		if !chartPart.MatchString(name) && (isKeyStore || fileHoldsSecret(files[name])) {
			delete(files, name)
			f.leftOut = append(f.leftOut, leftOutFile{u, name})
		}
	}
}

// listLeftOutFiles turns off the units whose charts may read such a file. It runs once all clusters have been read,
// since a chart's folder may have the values of each.
func (f *Fleet) listLeftOutFiles() {
	for _, file := range f.leftOut {
		u, chart := file.unit, file.unit.Release.Chart
		at := v1.Position{File: path.Join(chart.Dir, file.name)}
		hasOtherUse := path.Base(file.name) == "README.md" || chart.IsValuesFile != nil && chart.IsValuesFile(file.name)
		if chart.mentions(".Files") && (!hasOtherUse || chart.mentions(path.Base(file.name)+`"`)) {
			f.TurnOff(u, at, "", "this file of its chart seems to hold a secret, and is left out; "+
				"if the chart reads it, have the chart take that from its values")
			continue
		}
		f.List(u.Cluster, Note{Position: at, Effect: Dropped, Subject: u.Subject,
			Message: "this file of its chart seems to hold a secret, and is left out"})
	}
}

// mentions reports whether any of a chart's templates has a text.
func (c Chart) mentions(text string) bool {
	for name, content := range c.Files {
		if strings.Contains(name, "templates/") && bytes.Contains(content, []byte(text)) {
			return true
		}
	}
	return false
}

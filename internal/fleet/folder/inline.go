package folder

import (
	"errors"
	"os"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
)

// inline fills in the bodies, folders, modules, charts and passwords that a document refers to.
func (f *file) inline(doc *v1.Node) {
	apiVersion := doc.TextOf("apiVersion")
	if !strings.HasPrefix(apiVersion, "slipway") && apiVersion != document.ShturvalAPIVersion {
		return
	}
	before := len(f.problems)
	spec := doc.Get("spec")
	bodies := slices.Concat(spec.Get("groups").Children(), spec.Get("infrastructure", "sections").Children())
	for _, body := range append(bodies, spec.Get("helpers")) {
		f.inlineText(body, "body")
	}
	for _, section := range spec.Get("infrastructure", "sections").Children() {
		f.inlineModule(section.Get("module"))
	}
	for _, group := range spec.Get("groups").Children() {
		f.inlineManifests(group)
		f.inlineKustomization(group)
		f.inlineChart(group.Get("chart"))
	}
	for _, patch := range spec.Get("patches").Children() {
		f.inlineText(patch, "patch")
	}
	for _, owner := range hidden.Owners(spec) {
		f.liftSecrets(owner)
	}
	f.refuseEncrypted(spec.Get("helpers", "body"), "helpers cannot be secret; put the secrets in a group's file")
	owners := slices.Concat([]*v1.Node{spec}, spec.Get("records").Children(), spec.Get("overrides").Children(), spec.Get("addons").Children())
	for _, owner := range owners {
		for _, value := range owner.Get("values").Children() {
			for _, reference := range form.References(value) {
				f.inlinePassword(reference, value.Key)
			}
		}
	}
	f.inlinePassword(spec.Get("license"), "license")
	for _, password := range document.SourcePasswordNodes(spec) {
		f.inlinePassword(password, password.Key)
	}
	f.noteSnapshot(spec.Get("expect", "snapshot"))
	if doc.TextOf("kind") == "Cluster" {
		f.problems = append(f.problems[:before], f.problems[before:].Of(doc.TextOf("metadata", "name"))...)
	}
}

// inlineText replaces `file: NAME` with that file's text under key. Positions in the text refer to that file.
func (f *file) inlineText(owner *v1.Node, key string) {
	name := owner.Get("file")
	if !name.Scalar() {
		return
	}
	path := Beside(name.At, name.Text)
	text, _ := f.use(name, "file")
	if owner.Get(key) == nil {
		*name = v1.Node{Key: key, Kind: v1.StringNode, Text: text, Block: true, At: v1.Position{File: path}}
	}
}

// inlinePassword adds the value of {fromEnv: NAME} or {fromFile: PATH}. The
// reference stays, so that the form can refuse it for any field but a password:
// otherwise a value could copy the variables of a CI job into a visible plan.
func (f *file) inlinePassword(reference *v1.Node, key string) {
	if !reference.Is(v1.MapNode) || len(reference.Items) != 1 || !reference.Items[0].Scalar() {
		return
	}
	source := reference.Items[0]
	var text string
	var found bool
	switch source.Key {
	case "fromEnv":
		text, found = f.variable(source, key)
	case "fromFile":
		text, found = f.usePassword(source, key)
		line := strings.TrimRight(text, "\n")
		if !strings.Contains(line, "\n") {
			text = line // Editors end a one-line password with a line break; a PEM key needs its own.
		}
	default:
		return
	}
	if !found {
		// The command will fail already. Continue as if the password were stored, to find the other mistakes.
		reference.Items = append(reference.Items, &v1.Node{Key: "keep", Kind: v1.BoolNode, Text: "true", At: source.At})
		return
	}
	reference.Items = append(reference.Items, &v1.Node{Key: "value", Kind: v1.StringNode, Text: text, At: source.At})
}

// variable reads the variable that a document names. It reports false after adding a problem.
func (f *file) variable(name *v1.Node, field string) (string, bool) {
	if f.Repository != nil {
		f.problems.Add(name.At, field, "%s: fromEnv is refused in a repository that the server reads; "+
			"encrypt the value with SOPS, or write {fromVault: PATH#KEY} or {keep: true}", field)
		return "", false
	}
	text := os.Getenv(name.Text)
	if text == "" {
		f.problems.Add(name.At, field, "%s: the environment variable %s is not set; set it, or write {keep: true}", field, name.Text)
	}
	return text, text != ""
}

// noteSnapshot marks the file of a test's snapshot as no document. Only slipway test reads it.
func (f *file) noteSnapshot(name *v1.Node) {
	if !name.Scalar() {
		return
	}
	path := Beside(name.At, name.Text)
	f.uses = append(f.uses, path)
	if _, err := f.Disk().Stat(path); errors.Is(err, errOutsideRepository) {
		f.problems.Add(name.At, "snapshot", "snapshot: read %s: %v", path, cause(err))
	}
}

// use reads a file that a document names. It reports false after adding a problem.
func (f *file) use(name *v1.Node, field string) (string, bool) {
	path := Beside(name.At, name.Text)
	f.uses = append(f.uses, path)
	saved, err := f.readFile(path)
	if err != nil {
		f.problems.Add(name.At, field, "%s: read %s: %v", field, path, cause(err))
		return "", false
	}
	text, problems := document.Text(path, saved)
	f.problems.Merge(problems)
	return string(text), problems == nil
}

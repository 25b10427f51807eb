package render

import (
	"cmp"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// The placeholders for a stored secret, and for one that the documents change. Both are valid as base64 and as names.
const keptPlaceholder, changedPlaceholder = "placeholder0", "placeholder1"

// maskedPassword is what v1.RedactURLs leaves of one.
const maskedPassword = "xxxxx"

var (
	// valuesPlace, in a spec, is a map of values for a form.
	valuesPlace = regexp.MustCompile(`^(?:/(records|overrides|addons)/[^/]+)?/values$|^/migrations/\d+/set$`)
	// sourcePassword is one in a GitSource.
	sourcePassword = regexp.MustCompile(`^/(?:password|sshKey|ageKey|webhookSecret|forge/token|chartLogins/\d+/password)$`)
	// hiddenPlace is what SOPS has hidden in a file, and textPlace an author's text, in which a URL may only seem to have a password.
	hiddenPlace = regexp.MustCompile(`^/(?:groups|infrastructure/sections|patches)/\d+/secrets/[^/]+$`)
	textPlace   = regexp.MustCompile(`^/(?:helpers|(?:groups|infrastructure/sections|patches)/\d+/(?:body|patch|files|kustomize|module|chart/archive)|` +
		`(?:parameters|fields)/\d+/pattern)$`)
)

// Changed tells whether a secret in the documents is to show as changed. It gets the place of that, and whether it differs from the stored one.
type Changed func(at v1.Position, differs bool) bool

// Documents copies and decodes the documents. With no Changed, every secret gets the placeholder of a stored one.
func (p *Placeholders) Documents(nodes []*v1.Node, changed Changed) (*document.Set, v1.Problems) {
	copies := make([]*v1.Node, len(nodes))
	for i, node := range nodes {
		r, stored := p.replacerOf(node)
		if changed != nil && stored != nil {
			known := r.secretsIn(stored)
			r.changed = func(place string, secret *v1.Node) bool { return changed(secret.At, !known.has(place, secret)) }
		}
		copies[i] = r.document(node)
	}
	set, problems := document.Decode(copies)
	for _, doc := range set.Templates {
		unchecked(doc.Spec.Parameters)
	}
	for _, doc := range set.Catalogs {
		unchecked(doc.Spec.Fields)
	}
	return set, problems
}

// NamesNewVaultPath reports whether a document has a {fromVault: …} where the stored one has not.
func (p *Placeholders) NamesNewVaultPath(node *v1.Node) bool {
	references := func(doc *v1.Node) sets.Set[string] {
		found := sets.New[string]()
		for _, inner := range cmp.Or(doc, &v1.Node{}).Walk() {
			if reference := inner.Get("fromVault"); reference != nil {
				found.Insert(inner.Key + " " + reference.Text)
			}
		}
		return found
	}
	written := references(node)
	if written.Len() == 0 {
		return false
	}
	_, stored := p.replacerOf(node)
	return !references(stored).IsSuperset(written)
}

// replacerOf returns that for one of the documents, and the stored one with its secrets. That is nil if there is none, or it cannot change.
func (p *Placeholders) replacerOf(node *v1.Node) (_ *secretReplacer, stored *v1.Node) {
	ref := v1.DocumentRef{Name: node.TextOf("metadata", "name")}
	for _, info := range v1.Kinds() {
		if info.DocumentKind == node.TextOf("kind") {
			ref.Kind = info.Kind
		}
	}
	r := p.replacer(ref.Kind)
	switch ref.Kind {
	case v1.KindCluster:
		r.passwords = p.passwordsOfCluster(node)
		return r, p.storedCluster(ref.Name)
	case v1.KindCatalog:
		r.passwords = passwordsIn(node.Get("spec", "fields"))
		r.fields = sync.OnceValue(func() storedFields { return p.storedFieldsOf(ref.Name) })
		if catalog := p.actual.Catalogs[ref.Name]; catalog != nil {
			maps.Copy(r.passwords, passwordsIn(tree.From(catalog.Fields, v1.Position{})))
			stored = tree.From(catalog.With(catalog.Records), v1.Position{})
		}
		return r, stored
	case v1.KindAddon:
		r.passwords = p.passwordsOfAddon(ref.Name)
	default:
	}
	if i := slices.IndexFunc(p.actual.Documents, func(doc v1.StoredDocument) bool { return v1.RefOf(doc) == ref }); i >= 0 {
		stored = tree.From(p.actual.Documents[i], v1.Position{})
	}
	return r, stored
}

func passwordsIn(fields *v1.Node) profile.Passwords {
	passwords := profile.Passwords{}
	for _, field := range fields.Children() {
		if field.TextOf("format") == "password" {
			passwords[field.TextOf("key")] = true
		}
	}
	return passwords
}

// passwordsOfCluster returns the keys that are passwords in the version that a cluster's document names, or in its stored spec.
func (p *Placeholders) passwordsOfCluster(node *v1.Node) profile.Passwords {
	var ref v1.TemplateRef
	_ = tree.Decode(cmp.Or(node.Get("spec", "template"), &v1.Node{}), &ref) // Decoding the document reports a bad one.
	passwords := profile.Passwords{}
	if version := cmp.Or(p.writtenVersions()[ref], p.actual.Outlines[ref]); version != nil {
		passwords = profile.PasswordsOf(map[v1.TemplateRef]*v1.TemplateDocument{ref: version})
	}
	for key, answer := range cmp.Or(p.actual.Clusters[node.TextOf("metadata", "name")], &Spec{}).Answers {
		passwords[key] = passwords[key] || answer.Secret
	}
	return passwords
}

func (p *Placeholders) storedCluster(name string) *v1.Node {
	spec := p.actual.Clusters[name]
	if spec == nil {
		return nil
	}
	doc := spec.Document()
	doc.Spec.Values, doc.Spec.Addons = spec.Answers.Revealed(), map[string]v1.AddonSettings{}
	for _, addon := range document.Only[*v1.AddonDocument](p.actual.Documents) {
		if unit := p.actual.Clusters[v1.UnitName(name, addon.Metadata.Name)]; unit != nil {
			doc.Spec.Addons[addon.Metadata.Name] = unit.Addon.Settings
		}
	}
	return tree.From(doc, v1.Position{})
}

// secretReplacer copies a document of one kind with placeholders.
type secretReplacer struct {
	placeholders *Placeholders
	kind         v1.Kind
	// passwords are the keys of its values that are.
	passwords profile.Passwords
	fields    func() storedFields
	// changed may be nil.
	changed func(place string, secret *v1.Node) bool
}

func (p *Placeholders) replacer(kind v1.Kind) *secretReplacer {
	return &secretReplacer{placeholders: p, kind: kind, passwords: p.passwords, fields: p.parameters}
}

// knownSecrets holds the texts of a stored document's secrets, by their places.
type knownSecrets map[string]string

func (r secretReplacer) secretsIn(stored *v1.Node) knownSecrets {
	known := knownSecrets{}
	r.changed = func(place string, secret *v1.Node) bool {
		known[place] = secret.Text
		return false
	}
	r.document(stored)
	return known
}

// has also finds one that has moved to a new place, as a migration's rename has it do.
func (k knownSecrets) has(place string, secret *v1.Node) bool {
	if text, known := k[place]; known {
		return text == secret.Text
	}
	return slices.Contains(slices.Collect(maps.Values(k)), secret.Text)
}

func (r *secretReplacer) placeholder(place string, secret *v1.Node) string {
	if r.changed != nil && r.changed(place, secret) {
		return changedPlaceholder
	}
	return keptPlaceholder
}

func withText(node *v1.Node, text string) *v1.Node {
	return &v1.Node{Kind: v1.StringNode, Key: node.Key, At: node.At, Text: text}
}

// mapItems copies a list or a map, which may be nil, with its items replaced.
func mapItems(node *v1.Node, place string, replace func(item *v1.Node, place string) *v1.Node) *v1.Node {
	if len(node.Children()) == 0 {
		return node
	}
	copied := *node
	copied.Items = make([]*v1.Node, len(node.Items))
	for i, item := range node.Items {
		inner := node.Step(place, i)
		if place == "/records" { // They may come in any order.
			inner = v1.JSONPointer(place, item.TextOf("name"))
		}
		copied.Items[i] = replace(item, inner)
	}
	return &copied
}

func (r *secretReplacer) document(doc *v1.Node) *v1.Node {
	return mapItems(doc, "", func(part *v1.Node, _ string) *v1.Node {
		switch part.Key {
		case "spec":
			return r.spec(part)
		case "data", "stringData":
			return mapItems(part, "", func(text *v1.Node, place string) *v1.Node { return r.manifests(text, place, part.Key == "data") })
		}
		return part
	})
}

func (r *secretReplacer) spec(spec *v1.Node) *v1.Node { return mapItems(spec, "", r.setting) }

func (r *secretReplacer) setting(node *v1.Node, place string) *v1.Node {
	switch {
	case textPlace.MatchString(place):
		return node
	case hiddenPlace.MatchString(place):
		return r.hidden(node, place)
	case valuesPlace.MatchString(place) && strings.HasPrefix(place, "/addons/"):
		return r.values(node, place, r.placeholders.passwordsOfAddon(strings.Split(place, "/")[2]))
	case valuesPlace.MatchString(place):
		return r.values(node, place, r.passwords)
	case r.kind == v1.KindSource && sourcePassword.MatchString(place) && form.IsKeep(node):
		return withText(node, keptPlaceholder)
	case r.kind == v1.KindSource && sourcePassword.MatchString(place), place == "/license", profile.IsFileContent(place):
		return r.value(node, place, true)
	case profile.IsAddress(place) && node.Scalar():
		return r.url(node, place, redact.Address(node.Text))
	case node.TextOf("format") == "password" && node.Get("default") != nil:
		node = node.With("default", r.value(node.Get("default"), place+"/default", true))
	case node.Scalar() || form.IsReference(node):
		return r.value(node, place, false)
	}
	return mapItems(node, place, r.setting)
}

func (r *secretReplacer) values(values *v1.Node, place string, passwords profile.Passwords) *v1.Node {
	return mapItems(values, place, func(value *v1.Node, place string) *v1.Node {
		if form.HoldsMark(value) && !passwords[value.Key] && r.fields().show(value) {
			return value
		}
		return r.value(value, place, passwords[value.Key] || form.HoldsMark(value))
	})
}

// value replaces all of a password, and in any other value what is marked as one, and the passwords in URLs.
func (r *secretReplacer) value(node *v1.Node, place string, isPassword bool) *v1.Node {
	names := node.Get("fromEnv") != nil || node.Get("fromFile") != nil || node.Get("secretKeyRef") != nil || form.IsMarked(node)
	switch {
	case node.Absent():
		return node
	case form.IsMarked(node) && node.Get("value").Scalar():
		replaced := r.value(node.Get("value"), place, true)
		return form.WithPlaceholder(node.With("value", replaced), replaced.Text)
	case names && node.Get("value") != nil:
		return node.With("value", r.value(node.Get("value"), place, true))
	case names || node.Get("fromVault") != nil && len(node.Items) == 1 || node.Get("keep") != nil && len(node.Without("keep", "index", "id").Items) == 0:
		return node
	case !node.Scalar():
		return mapItems(node, place, func(item *v1.Node, place string) *v1.Node { return r.value(item, place, isPassword) })
	case isPassword && node.Text != "":
		return withText(node, r.placeholder(place, node))
	}
	return r.url(node, place, v1.RedactURLs(node.Text))
}

// url takes a text with the passwords of its URLs masked.
func (r *secretReplacer) url(node *v1.Node, place, masked string) *v1.Node {
	if masked == node.Text {
		return node
	}
	return withText(node, strings.ReplaceAll(masked, maskedPassword, r.placeholder(place, node)))
}

// hidden keeps the type of what SOPS has hidden, since its file shows that.
func (r *secretReplacer) hidden(secret *v1.Node, place string) *v1.Node {
	replaced := hidden.Placeholders()(secret.Key, secret)
	replaced.Key, replaced.At = secret.Key, secret.At
	if r.placeholder(place, withText(secret, string(secret.AppendJSON(nil)))) == changedPlaceholder {
		replaced.Text = map[v1.NodeKind]string{v1.StringNode: changedPlaceholder, v1.NumberNode: "2", v1.BoolNode: "true"}[replaced.Kind]
	}
	return replaced
}

// manifests replaces one key of a profile's Secret.
func (r *secretReplacer) manifests(node *v1.Node, place string, isEncoded bool) *v1.Node {
	if !isEncoded {
		return withText(node, placeholderManifests(node.Text, r.placeholder(place, node)))
	}
	text, err := base64.StdEncoding.DecodeString(node.Text)
	if err != nil {
		return withText(node, "not base64")
	}
	return withText(node, base64.StdEncoding.EncodeToString([]byte(r.manifests(withText(node, string(text)), place, false).Text)))
}

// placeholderManifests keeps what plans show of the objects in a profile's Secret: their names and labels.
func placeholderManifests(text, placeholder string) string {
	documents, problems := profile.Manifests{Text: text}.Documents("{{ .ClusterName }}")
	if problems.Failed() {
		return "{}" // That is an error too.
	}
	var objects []string
	for _, doc := range documents {
		metadata := tree.From(map[string]any{"annotations": map[string]string{"slipway.dev/content": placeholder}}, v1.Position{})
		for _, key := range []string{"name", "namespace", "labels"} {
			metadata = metadata.With(key, doc.Root.Get("metadata", key))
		}
		object := new(v1.Node).With("apiVersion", doc.Root.Get("apiVersion")).With("kind", doc.Root.Get("kind")).With("metadata", metadata)
		objects = append(objects, string(object.AppendJSON(nil)))
	}
	return strings.Join(objects, "\n---\n")
}

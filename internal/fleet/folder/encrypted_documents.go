package folder

import (
	"cmp"
	"crypto/rand"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/sops"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// What SOPS has hidden in a document is told by its place. What is at no known place is refused.
var (
	// valuePlace has a password, or a value that a form takes as one.
	valuePlace = regexp.MustCompile(`^/spec/(?:(?:(?:records|overrides|addons)/[^/]+/)?values/[^/]+(?:/\d+)?|license|` +
		`password|sshKey|ageKey|webhookSecret|forge/token|chartLogins/\d+/password)$`)
	// answerPlace is, or is within, the value for a field of a form.
	answerPlace = regexp.MustCompile(`^/spec/(?:(?:records|overrides|addons)/[^/]+/)?values/[^/]+`)
	// freeFormPlace is within a map that has no form, so any text there may be a password.
	freeFormPlace = regexp.MustCompile(`^/spec/(?:(?:(?:records|overrides|addons)/[^/]+/)?values/[^/]+|\w+Configuration)/`)
	// profilePlace is a setting of a profile, unless it is a patch.
	profilePlace = regexp.MustCompile(`^/spec/[^/]+`)
	// secretDataPlace is in a profile's Secret, whose data is never shown.
	secretDataPlace = regexp.MustCompile(`^/(?:data|stringData)/[^/]+$`)
	// identityPlace names the document, or what it is made from.
	identityPlace = regexp.MustCompile(`^/(?:apiVersion|kind|type|metadata/(?:name|namespace)|` +
		`spec/(?:version|template/(?:name|version)|records/\d+/name))$`)
	// settingPlace has what everyone who reads the workspace sees, and which is no place for a secret.
	settingPlace = regexp.MustCompile(`^/(?:metadata/labels|immutable|spec/(?:` +
		`title|comment|profile|approval|kubernetesVersion|policy|selector|dependsOn|use|customManifests|` +
		`(?:overrides|addons)/[^/]+/(?:selector|version|enabled|reason)|` +
		`(?:fields|parameters)/\d+/(?:key|type|format|title|description|header|span|optional|unique|immutable|identifier|` +
		`when|min|max|minItems|maxItems|minLength|maxLength|pattern|enum|catalog|autoselect|where)|` +
		`fields/\d+/(?:default|select)|` +
		`groups/\d+/(?:name|file|dir|exclude|kustomize/dir|namespace|mode|dependsOn|verbatim|keepEncrypted|chart/(?:file|repo|name|version|namespace))|` +
		`patches/\d+/(?:file|target)|` +
		`url|ref|path|interval|prune|roles|username|knownHosts|signingKeys|forge/(?:type|url)|chartLogins/\d+/(?:repo|username)` +
		`))(?:/|$)`)
)

// parseEncrypted is parse for a file that SOPS has encrypted.
func (f *file) parseEncrypted(encrypted *sops.File, saved []byte, budget *document.Budget) {
	values, prefix := map[string]*v1.Node{}, rand.Text() // A plain value, which the MAC may not cover, must not be able to name a hidden one.
	var text string
	f.problems = encrypted.Decrypt(f.ageKeys())
	if f.problems == nil {
		text, f.problems = encrypted.Replace(func(v sops.Value) *v1.Node {
			token := prefix + "-" + strconv.Itoa(len(values))
			values[token] = v.Node
			return tree.Text(token)
		})
	}
	if f.problems != nil {
		f.parseLocked(saved, budget)
		return
	}

	f.documents, f.problems = budget.Parse(f.name, []byte(text))
	for _, doc := range f.documents {
		for _, node := range doc.Walk() {
			if value := values[node.Text]; value != nil {
				node.Kind, node.Text, node.Secret = value.Kind, value.Text, true
			}
		}
		if IsOwnDocument(doc) || doc.TextOf("kind") == "Secret" {
			f.problems.Merge(f.markHidden(doc))
		} else {
			*doc = *identityOf(doc) // It is only told to be none of Slipway's.
		}
	}
	f.isOwn = slices.ContainsFunc(f.documents, IsOwnDocument) || f.documents == nil
}

func identityOf(doc *v1.Node) *v1.Node {
	identity := &v1.Node{Kind: v1.MapNode, At: doc.At}
	return identity.With("apiVersion", doc.Get("apiVersion")).With("kind", doc.Get("kind"))
}

// markHidden takes a document whose decrypted nodes are Secret, and gives each the form that keeps it so on its way to a server.
func (f *file) markHidden(doc *v1.Node) (problems v1.Problems) {
	kind := doc.TextOf("kind")
	shown := map[string]bool{}
	var firstShown v1.Position
	var visit func(node *v1.Node, pointer string, inObject bool)
	visit = func(node *v1.Node, pointer string, inObject bool) {
		isValue := !inObject && valuePlace.MatchString(pointer)
		switch {
		case !node.HoldsSecret():
		case isValue && form.IsReference(node): // It only names a password, or is marked already.
			isHidden := node.Get("value") != nil
			*node = *node.Copy(func(n *v1.Node) { n.Secret = false })
			if isHidden && f.masks() {
				*node = *masked(node, pointer)
			}
		case !node.Secret:
			for i, item := range node.Items {
				visit(item, node.Step(pointer, i), isValue && node.Kind == v1.MapNode)
			}
		case isValue && f.masks():
			*node = *masked(form.Mark(node), pointer)
		case isValue:
			*node = *form.Mark(node)
		case identityPlace.MatchString(pointer):
			node.Secret = false
		case kind == "Secret" && secretDataPlace.MatchString(pointer):
			node.Secret = false
			if f.masks() {
				node.Text = "" // It holds manifests, for which there is no placeholder.
			}
		case shownPlace(kind, pointer) != "" && (node.Kind != v1.StringNode || !freeFormPlace.MatchString(pointer)):
			node.Secret = false
			firstShown = cmp.Or(firstShown, node.At)
			shown[dotted(shownPlace(kind, pointer))] = true
		default:
			problems.Add(node.At, sops.Field, "SOPS has encrypted %s, which would be shown in plans and to whoever reads the workspace; %s",
				dotted(pointer), adviceFor(pointer))
			*node = v1.Node{Key: node.Key, At: node.At}
		}
	}
	visit(doc, "", false)
	if len(shown) > 0 {
		problems.Warn(firstShown, sops.Field, "SOPS has encrypted %s, which cannot be secret; to say so, encrypt only the passwords, with encrypted_regex",
			problem.Names("setting", slices.Sorted(maps.Keys(shown))))
	}
	return problems
}

// shownPlace returns the setting or the object in which a hidden value is used and shown, or "".
func shownPlace(kind, pointer string) string {
	place := cmp.Or(strings.TrimSuffix(settingPlace.FindString(pointer), "/"), answerPlace.FindString(pointer))
	if place == "" && kind == "ClusterProfile" && !strings.HasPrefix(pointer, "/spec/patches/") && !strings.HasSuffix(pointer, "/content") {
		return profilePlace.FindString(pointer)
	}
	return place
}

func dotted(pointer string) string {
	return problem.Printable(strings.ReplaceAll(pointer[1:], "/", "."))
}

func adviceFor(pointer string) string {
	switch {
	case strings.HasSuffix(pointer, "/body") || strings.HasSuffix(pointer, "/patch"):
		return "put the text in a file of its own, and encrypt that"
	case answerPlace.MatchString(pointer):
		return "a map cannot hold a secret, so give it a field of its own, put it in an encrypted file of a chart's values, or leave it unencrypted"
	}
	return "leave it out of encrypted_regex, or give it a field with format: password"
}

// masked returns what stands for a hidden value in output. Only its form knows if it is secret, so a marked one goes there with a placeholder.
func masked(reference *v1.Node, pointer string) *v1.Node {
	place := answerPlace.FindString(pointer)
	if place == "" || !form.IsMarked(reference) {
		return kept(reference)
	}
	name := pointer[strings.LastIndex(place, "/")+1:]
	return form.WithPlaceholder(reference, "PLACEHOLDER-"+strings.ReplaceAll(name, "/", "-"))
}

// kept returns {keep: true} in place of a password.
func kept(password *v1.Node) *v1.Node {
	return tree.From(map[string]bool{"keep": true}, password.At).Named(password.Key)
}

// parseLocked reads what it can of a file that has not been decrypted. A command that needs its passwords will fail already.
// So it continues as if those were stored, to find the other mistakes, and leaves out a document that hides more.
func (f *file) parseLocked(saved []byte, budget *document.Budget) {
	documents, unread := budget.Parse(f.name, saved)
	f.isOwn = unread != nil && namesOwnAPIVersion(f.name, saved) || slices.ContainsFunc(documents, mayBeOwnDocument)
	for _, doc := range documents {
		doc = doc.Without("sops")
		for pointer, node := range doc.Walk() {
			if valuePlace.MatchString(pointer) && hidden.IsCiphertext(node.Text) {
				*node = *kept(node)
			}
		}
		if hidden.FindCiphertext(doc) == nil {
			f.documents = append(f.documents, doc)
			continue
		}
		if slices.ContainsFunc(doc.Get("spec", "groups").Children(), func(group *v1.Node) bool { return group.Get("chart", "repo") != nil }) {
			f.problems[0].Field = "" // Not even its charts can be pinned.
		}
		f.suspect(saved)
	}
}

// mayBeOwnDocument is IsOwnDocument for one whose apiVersion may be encrypted. Passing over such a one would prune it.
func mayBeOwnDocument(doc *v1.Node) bool {
	length := sops.Length(doc.TextOf("apiVersion"))
	return IsOwnDocument(doc) || length == len(v1.APIVersion) || length == len(document.ShturvalAPIVersion)
}

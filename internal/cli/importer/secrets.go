package importer

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Origin tells the user where the value of a secret is to be found.
type Origin struct {
	v1.Position
	Description string `json:"description"`
	// Command, unless it is empty, prints the value from the cluster.
	Command string `json:"command,omitempty"`
	// Name, unless it is empty, is what the user calls the secret. Otherwise its parameter is named after its place.
	Name string `json:"-"`
}

// secret is a value that has been taken out. Two are one variable if they are equal.
type secret struct {
	Origin
	// identity is the value. If that is not known, it is what tells this secret from that of another cluster.
	identity string
	unknown  bool
}

// placeholder stands in a text in place of a secret. It passes unchanged through YAML, substitutions and Helm's --set.
var placeholder = regexp.MustCompile(`__slipway_secret_([0-9]{1,9})__`)

// inBase64 follows the placeholder of a secret that stands encoded, as all of a value.
const inBase64 = "__in_base64__"

// asYAML follows the placeholder of a secret that is all of a value, and is not text.
const asYAML = "__as_yaml__"

// lastApplied is the annotation in which kubectl apply keeps a copy of an object.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// Hide returns the placeholder for a secret.
func (f *Fleet) Hide(origin Origin, value string) string {
	return f.placeholderOf(secret{Origin: origin, identity: value, unknown: IsEncrypted(value)})
}

// HideUnknown returns the placeholder for a secret that only a cluster has.
func (f *Fleet) HideUnknown(origin Origin, cluster string) string {
	return f.placeholderOf(secret{Origin: origin, identity: cluster, unknown: true})
}

func (f *Fleet) placeholderOf(s secret) string {
	i := slices.Index(f.secrets, s)
	if i < 0 {
		i = len(f.secrets)
		f.secrets = append(f.secrets, s)
	}
	return fmt.Sprintf("__slipway_secret_%d__", i)
}

// split returns the secrets in a text, and the texts around them, which are one more.
func (f *Fleet) split(text string) (around []string, secrets []int) {
	done := 0
	for _, match := range placeholder.FindAllStringSubmatchIndex(text, -1) {
		i, _ := strconv.Atoi(text[match[2]:match[3]]) // It has at most nine digits.
		if i < len(f.secrets) {
			around = append(around, text[done:match[0]])
			secrets = append(secrets, i)
			done = match[1]
		}
	}
	return append(around, text[done:]), secrets
}

// unhide makes a text with placeholders fit for a message.
func (f *Fleet) unhide(text string) string {
	around, _ := f.split(text)
	return AsText(strings.Join(around, "…"))
}

// AsYAML returns a placeholder whose secret is read as YAML, so that it can be a number or a boolean.
func AsYAML(text string) string { return AsText(text) + asYAML }

// AsText undoes AsYAML.
func AsText(text string) string { return strings.ReplaceAll(text, asYAML, "") }

// IsPlaceholder reports whether a text is one placeholder, and nothing else.
func IsPlaceholder(text string) bool {
	return text != "" && placeholder.FindString(text) == AsText(text)
}

// ReplacePlaceholders returns a text with another in place of each placeholder.
func ReplacePlaceholders(text, with string) string {
	return placeholder.ReplaceAllLiteralString(AsText(text), with)
}

// Reveal returns the value that a placeholder stands for, if that is known. It must be neither written nor printed.
func (f *Fleet) Reveal(text string) (value string, known bool) {
	_, secrets := f.split(text)
	if len(secrets) != 1 || f.secrets[secrets[0]].unknown {
		return "", false
	}
	value = f.secrets[secrets[0]].identity
	return value, !HasPlaceholder(value)
}

func onlyPlaceholders(text string) bool {
	return HasPlaceholder(text) && strings.TrimSpace(ReplacePlaceholders(text, "")) == ""
}

// HasPlaceholder reports whether a text has the placeholder of a secret.
func HasPlaceholder(text string) bool { return placeholder.MatchString(text) }

func holdsPlaceholder(node *v1.Node) bool {
	return HasPlaceholder(node.Text) || slices.ContainsFunc(node.Items, holdsPlaceholder)
}

// SecretOrigin describes one key of a Secret. With decoded, the value is its text, and otherwise that in base64.
func SecretOrigin(at v1.Position, namespace, name, key string, decoded bool) Origin {
	origin := Origin{
		Position:    at,
		Description: fmt.Sprintf("the key %s of Secret %s", key, strings.TrimPrefix(namespace+"/"+name, "/")),
		Command: fmt.Sprintf("kubectl get secret %s -n %s -o %s", ShellWord(name), ShellWord(cmp.Or(namespace, "default")),
			ShellWord("jsonpath={.data."+strings.ReplaceAll(key, ".", `\.`)+"}")),
	}
	if decoded {
		origin.Description += ", as plain text"
		origin.Command += " | base64 -d"
	} else {
		origin.Description += ", in base64"
	}
	return origin
}

var plainWord = regexp.MustCompile(`^[\w./:@=-]+$`)

// ShellWord quotes a text for a shell.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// finder copies a tree with its secrets replaced.
type finder struct {
	// replace returns the text for a secret. path has keys and list indexes.
	replace func(path []any, value *v1.Node) string
}

// walk has keys lead to node by their meaning: an item of env goes by its name, and an argument by the flag before it.
func (h finder) walk(node *v1.Node, path []any, keys []string, inSecret bool) *v1.Node {
	copied := *node
	if node.Scalar() {
		copiesSecret := node.Key == lastApplied && strings.Contains(node.Text, `"Secret"`)
		if inSecret && node.Text != "" && !onlyPlaceholders(node.Text) || copiesSecret || looksSecret(keys, node) {
			copied.Kind = v1.StringNode
			copied.Text = h.replace(path, node)
			if node.Kind == v1.NumberNode && !inSecret {
				copied.Text = AsYAML(copied.Text)
			}
		}
		return &copied
	}
	kind := node.TextOf("kind")
	if slices.Contains([]string{"CustomResourceDefinition", "SealedSecret"}, kind) {
		return node
	}
	copied.Items = make([]*v1.Node, len(node.Items))
	for i, item := range node.Items {
		var step any = item.Key
		key := item.Key
		switch {
		case node.Kind == v1.ListNode:
			step = i
			if i > 0 && isArgumentOf(item.Text, node.Items[i-1].Text) {
				key = node.Items[i-1].Text
			}
		case key == "value" && node.TextOf("name") != "":
			key = node.TextOf("name")
		case key == "secretKey" && node.Get("remoteRef") != nil:
			key = "name" // External Secrets calls the name of a key so.
		}
		itemKeys := keys
		if key != "" {
			itemKeys = append(slices.Clip(keys), key)
		}
		isData := kind == "Secret" && (item.Key == "data" || item.Key == "stringData")
		copied.Items[i] = h.walk(item, append(slices.Clip(path), step), itemKeys, inSecret || isData)
	}
	return &copied
}

func isArgumentOf(text, flag string) bool {
	return strings.HasPrefix(flag, "-") && !strings.Contains(flag, "=") && !strings.HasPrefix(text, "-")
}

func pathText(path []any) (text string) {
	for _, step := range path {
		key, isKey := step.(string)
		if isKey {
			text = joinPath(text, key)
		} else {
			text += fmt.Sprintf("[%d]", step)
		}
	}
	return text
}

func originOf(subject string, path []any, value *v1.Node) Origin {
	origin := Origin{Position: value.At, Description: pathText(path) + " of " + subject}
	if IsEncrypted(value.Text) {
		origin.Description += ", decrypted with sops"
	}
	if HasPlaceholder(value.Text) {
		origin.Description += ", with its variables substituted"
	}
	return origin
}

// IsEncrypted reports whether a text has a value that SOPS has encrypted.
func IsEncrypted(text string) bool { return strings.Contains(text, hidden.CiphertextPrefix) }

func (f *Fleet) hideInGroup(u *Unit, group *Group) {
	group.Objects = slices.DeleteFunc(slices.Clone(group.Objects), func(object *v1.Node) bool {
		if !hidden.DecryptsInCluster(object.TextOf("kind")) {
			return false
		}
		group.Overlay = nil
		f.TurnOff(u, object.At, "", "%s is left out, since its controller needs it unchanged; name its file in a group", Subject(object))
		return true
	})
	for i, object := range group.Objects {
		namespace := cmp.Or(object.TextOf("metadata", "namespace"), group.Namespace)
		name := object.TextOf("metadata", "name")
		applied := object.Get("metadata", "annotations", lastApplied)
		if applied != nil && object.TextOf("kind") == "Secret" {
			object = object.Set(nil, "metadata", "annotations", lastApplied)
			group.Overlay = nil
			f.List(u.Cluster, Note{Position: applied.At, Effect: Dropped, Subject: Subject(object),
				Field: "metadata.annotations." + lastApplied, Message: "it holds a copy of the Secret's data"})
		}
		masked := finder{func(path []any, value *v1.Node) string {
			if object.TextOf("kind") != "Secret" || len(path) != 2 {
				return f.Hide(originOf(Subject(object), path, value), value.Text)
			}
			if text, ok := decodeText(value.Text); ok && path[0] == "data" {
				return f.Hide(SecretOrigin(value.At, namespace, name, value.Key, true), text) + inBase64
			}
			return f.Hide(SecretOrigin(value.At, namespace, name, value.Key, path[0] == "stringData"), value.Text)
		}}.walk(object.Without("sops"), nil, nil, false)
		if HasPlaceholder(namespace + name) {
			f.TurnOff(u, object.At, "", "the name of %s comes from a secret, which Slipway refuses; write it out", Subject(object))
		}
		f.checkKeys(u, masked)
		if holdsPlaceholder(masked) {
			group.Overlay = nil
		}
		group.Objects[i] = masked
	}
	if group.Overlay != nil && slices.ContainsFunc(slices.Collect(maps.Values(group.Overlay.Files)), fileHoldsSecret) {
		group.Overlay = nil
	}
}

// decodeText decodes base64, if a shell's $(…) keeps the result as it is: text that does not end in a line break.
func decodeText(encoded string) (text string, ok bool) {
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	text = string(decoded)
	return text, err == nil && utf8.ValidString(text) && !strings.Contains(text, "\x00") && !strings.HasSuffix(text, "\n")
}

// checkKeys turns a unit off if a secret has been substituted into a key.
func (f *Fleet) checkKeys(u *Unit, node *v1.Node) {
	if HasPlaceholder(node.Key) {
		f.TurnOff(u, node.At, "", "this key comes from a secret; write it out")
	}
	for _, item := range node.Items {
		f.checkKeys(u, item)
	}
}

// hideInRelease reports false after listing a secret that cannot be taken out.
func (f *Fleet) hideInRelease(u *Unit) bool {
	r := u.Release
	for i, layer := range r.layers {
		r.layers[i] = finder{func(path []any, value *v1.Node) string {
			origin := originOf("the values of "+u.Subject, path, value)
			origin.Command = r.commandFor(path, "")
			return f.Hide(origin, value.Text)
		}}.walk(layer, nil, nil, false)
	}
	if v1.RedactURLs(r.Chart.Repo) != r.Chart.Repo || strings.Contains(r.Chart.Repo, "?") {
		r.Chart.Repo = WithoutCredentials(r.Chart.Repo)
		f.List(u.Cluster, Note{Position: u.At, Effect: Dropped, Subject: u.Subject,
			Message: "the URL of the chart's repository is written without its user, password and query, which may be credentials; " +
				"give them to helm repo add or helm registry login"})
	}
	f.checkKeys(u, r.Values())
	if HasPlaceholder(r.Name + r.Namespace + r.Chart.Repo + r.Chart.Name + r.Chart.Version) {
		f.List(u.Cluster, Note{Position: u.At, Effect: NotImported, Subject: u.Subject,
			Message: "its name, namespace or chart comes from a secret, which Slipway refuses; write that out, and import again"})
		return false
	}
	return r.Chart.Files == nil || f.hideInChart(u)
}

// commandFor returns a command that prints one of the release's values, or "".
func (r *Release) commandFor(path []any, flags string) string {
	if r.ValuesCommand == "" {
		return ""
	}
	steps := tree.From(path, v1.Position{}).AppendJSON(nil)
	return r.ValuesCommand + flags + " | jq -j " + ShellWord("getpath("+string(steps)+")")
}

var credentials = regexp.MustCompile(`(://)[^?]*@|\?.*`)

// WithoutCredentials returns an address without its user, password and query.
func WithoutCredentials(address string) string { return credentials.ReplaceAllString(address, "$1") }

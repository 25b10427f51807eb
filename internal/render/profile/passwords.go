package profile

import (
	"slices"
	"strconv"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// A profile has no form that declares its passwords. These count as passwords: its license, the password in any URL,
// and any value that is marked, is given by reference, or is a password in some template.

// Passwords holds the keys that templates take as passwords.
type Passwords map[string]bool

// PasswordsOf returns the password keys of the templates, and the keys that migrations rename to one of them.
func PasswordsOf(templates map[v1.TemplateRef]*v1.TemplateDocument) Passwords {
	keys := Passwords{}
	for _, doc := range templates {
		for _, field := range doc.Spec.Parameters {
			keys[field.Key] = keys[field.Key] || field.IsSecret()
		}
	}
	for more := true; more; {
		more = false
		for _, doc := range templates {
			for _, step := range doc.Spec.Migrations {
				for old, renamed := range step.Rename {
					if keys[renamed] && !keys[old] {
						keys[old] = true
						more = true
					}
				}
			}
		}
	}
	return keys
}

func (p Passwords) has(value *v1.Node) bool {
	references := form.References(value)
	for _, node := range value.Walk() {
		names := node.Get("fromEnv") != nil || node.Get("fromFile") != nil || node.Get("secretKeyRef") != nil || form.IsMarked(node) ||
			form.NamesVault(node)
		// Within an object it is data, unless it has been given a value.
		if names && (node.Get("value") != nil || slices.Contains(references, node)) {
			return true
		}
	}
	return p[value.Key]
}

// IsAddress reports whether a pointer into a spec leads to a URL that may be written without its scheme.
func IsAddress(pointer string) bool {
	return slices.Contains([]string{
		"/loggingEndpoint", "/monitoringEndpoint", "/repositoryConfig/commonUrl", "/packages/kubernetesMirror",
		"/packages/containerdMirror",
		"/kubeadmControlPlaneConfiguration/clusterConfiguration/imageRepository",
	}, pointer)
}

// IsFileContent reports whether a pointer into a spec leads to the content of a file for hosts.
func IsFileContent(pointer string) bool {
	return strings.HasPrefix(pointer, "/nodeSettings/files/") && strings.HasSuffix(pointer, "/content")
}

// addressesIn returns the addresses in settings, which may be nil, by their pointers.
func addressesIn(settings *v1.Node) map[string]*v1.Node {
	addresses := map[string]*v1.Node{}
	if settings == nil {
		return addresses
	}
	for pointer, node := range settings.Walk() {
		if IsAddress(pointer) {
			addresses[pointer] = node
		}
	}
	return addresses
}

// Pointers returns the places in a spec that must not be shown.
func (p Passwords) Pointers(spec v1.ProfileSpec) []string {
	pointers := []string{"/license"}
	for pointer, address := range addressesIn(tree.From(spec.ProfileSettings, v1.Position{})) {
		if redact.Address(address.Text) != address.Text {
			pointers = append(pointers, pointer)
		}
	}
	if spec.Node != nil {
		for i := range spec.Node.Files {
			pointers = append(pointers, "/nodeSettings/files/"+strconv.Itoa(i)+"/content")
		}
	}
	for i, patch := range spec.Patches {
		if len(patch.Secrets) > 0 {
			pointers = append(pointers, "/patches/"+strconv.Itoa(i)+"/secrets")
		}
		if document.PatchMayHoldSecret(patch) {
			pointers = append(pointers, "/patches/"+strconv.Itoa(i)+"/patch")
		}
	}
	return append(pointers, p.PointersIn("/values", spec.Values)...)
}

// PointersIn returns the places of the passwords in a map of values, which stands at a pointer.
func (p Passwords) PointersIn(parent string, values *v1.Node) (pointers []string) {
	for _, value := range values.Children() {
		if p.has(value) {
			pointers = append(pointers, v1.JSONPointer(parent, value.Key))
		}
	}
	return pointers
}

func keepMask() *v1.Node { return tree.From(map[string]bool{"keep": true}, v1.Position{}) }

// MaskValues returns a map of values with {keep: true} in place of each password, and with the passwords in URLs masked.
func (p Passwords) MaskValues(values *v1.Node) *v1.Node {
	for _, value := range values.Children() {
		// An unresolved reference must not look as if a value were stored.
		if p.has(value) && (form.NamesVault(value) || form.Unresolved(value) == "") {
			values = values.With(value.Key, form.MaskPassword(value))
		}
	}
	return form.MaskURLs(values)
}

// KeepValues is the reverse of MaskValues. Offline, a placeholder stands in for a password that is not stored.
func KeepValues(values, stored *v1.Node, offline bool) (*v1.Node, v1.Problems) {
	var problems v1.Problems
	for _, value := range values.Children() {
		password := stored.Get(value.Key)
		switch {
		case !form.IsKeep(value):
			var mistakes v1.Problems
			password, mistakes = keptItems(value, password, offline)
			problems.Merge(mistakes)
		case password == nil && offline:
			continue // The form has its own placeholder.
		case password == nil:
			problems.Add(value.At, value.Key, "%s: there is no stored value to keep; give the password", value.Key)
		}
		if password != value {
			values = values.With(value.Key, password)
		}
	}
	return values, problems
}

// Mask returns a spec with {keep: true} in place of each password, and with the passwords in URLs masked. It does not
// change the patches' texts.
func (p Passwords) Mask(spec v1.ProfileSpec) v1.ProfileSpec {
	if !spec.License.Absent() && spec.License.Text != "" {
		spec.License = keepMask()
	}
	settings := tree.From(spec.ProfileSettings, v1.Position{})
	for _, address := range addressesIn(settings) {
		address.Text = redact.Address(address.Text)
	}
	spec.ProfileSettings = v1.ProfileSettings{}
	_ = tree.Decode(form.MaskURLs(settings), &spec.ProfileSettings) // They were decoded before.
	spec.Values = p.MaskValues(spec.Values)
	spec.Patches = hidden.Masks(nil).Patches(spec.Patches)
	return spec
}

// Unmask puts the stored profile's password in place of each {keep: true}. It also reads the license from a
// reference, and refuses a reference that has no value.
// The default profile is shown filled in, so there a mask without a stored value means the installation's value.
func Unmask(doc *v1.ProfileDocument, stored v1.ProfileSpec, offline bool) {
	spec := &doc.Spec
	kept := func(written, stored *v1.Node) *v1.Node {
		switch {
		case !form.IsKeep(written):
			list, problems := keptItems(written, stored, offline)
			doc.Problems.Merge(problems.In("profile " + doc.Metadata.Name))
			return list
		case stored == nil && !offline && doc.Metadata.Name != v1.DefaultProfile:
			doc.Problems.Add(written.At, written.Key,
				"profile %s: %s: there is no stored value to keep; give the password", doc.Metadata.Name, written.Key)
		case stored == nil && offline:
			return tree.Text("PLACEHOLDER-" + written.Key)
		}
		return stored
	}
	for _, value := range spec.Values.Children() {
		password := kept(value, stored.Values.Get(value.Key))
		if password != value {
			spec.Values = spec.Values.Without(value.Key).With(value.Key, password)
		}
	}
	for _, value := range append(slices.Clone(spec.Values.Children()), spec.License) {
		checkResolved(doc, value)
	}
	spec.License = kept(spec.License, stored.License)
	if spec.License.Get("value").Scalar() {
		spec.License = spec.License.Get("value")
	}
	switch {
	case form.NamesVault(spec.License):
	case spec.License.Scalar():
		spec.License = tree.Text(spec.License.Text)
	case !spec.License.Absent() && form.Unresolved(spec.License) == "":
		doc.Problems.Add(spec.License.At, "spec.license",
			"profile %s: license must be text, {fromEnv: NAME}, {fromFile: PATH}, {fromVault: PATH#KEY} or {keep: true}", doc.Metadata.Name)
	}
}

// keptItems puts the stored item in place of each item of a list that has keep.
func keptItems(written, stored *v1.Node, offline bool) (*v1.Node, v1.Problems) {
	var placeholder func(key string) string
	if offline {
		placeholder = func(key string) string { return "PLACEHOLDER-" + key }
	}
	return form.KeepItems(written, form.Answer{Value: stored}, placeholder)
}

// checkResolved refuses the references in a value, which may be nil, that have not been resolved.
func checkResolved(doc *v1.ProfileDocument, value *v1.Node) {
	for _, node := range form.References(value) {
		if message := form.Unresolved(node); message != "" {
			doc.Problems.Add(node.At, value.Key, "profile %s: %s: %s", doc.Metadata.Name, value.Key, message)
		}
	}
}

// Data returns settings as a body reads them, with their secrets marked.
func Data(settings *v1.Node) map[string]any {
	data := map[string]any{}
	for _, setting := range settings.Children() {
		data[setting.Key] = markSecrets(tree.Exact(setting), v1.JSONPointer("", setting.Key))
	}
	return data
}

func markSecrets(value any, pointer string) any {
	switch value := value.(type) {
	case string:
		isSecret := (pointer == "/license" || IsFileContent(pointer)) && value != ""
		if isSecret || IsAddress(pointer) && redact.Address(value) != value {
			return form.Secret(value)
		}
	case []any:
		for i, item := range value {
			value[i] = markSecrets(item, v1.JSONPointer(pointer, strconv.Itoa(i)))
		}
		return value
	case map[string]any:
		for key, item := range value {
			value[key] = markSecrets(item, v1.JSONPointer(pointer, key))
		}
		return value
	}
	return form.MarkURLs(value)
}

package folder

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/sops"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/kustomize"
)

// ageKeys never returns the user's for a repository. They are read when the first encrypted file is.
func (r *reader) ageKeys() *sops.Keys {
	r.readKeys.Do(func() {
		if r.Repository != nil || r.AgeKeys != "" {
			r.keys = sops.SourceKeys(r.AgeKeys)
		} else {
			r.keys = sops.UserKeys()
		}
	})
	return r.keys
}

// masks reports whether a hidden value is to be masked, and notes that one is.
func (f *file) masks() bool {
	f.hasMasks = f.MaskHidden
	return f.MaskHidden
}

// usePassword is use for a file that is a secret as a whole, and so is decrypted as a whole. It also reports false for a masked one.
func (f *file) usePassword(name *v1.Node, field string) (string, bool) {
	path := Beside(name.At, name.Text)
	text, ok := f.use(name, field)
	encrypted := sops.Parse(path, []byte(text))
	if encrypted == nil {
		return text, ok
	}
	var content []byte
	problems := encrypted.Decrypt(f.ageKeys())
	if problems == nil {
		content, problems = encrypted.Plain()
	}
	if problems == nil {
		content, problems = document.Text(path, content)
	}
	f.problems.Merge(problems)
	return string(content), problems == nil && !f.masks()
}

// lifter moves what SOPS has hidden out of the files of one group, section or patch.
type lifter struct {
	*file
	owner   *v1.Node
	secrets []*v1.Node
}

// identityPointer matches what names an object, which cannot be secret.
var identityPointer = regexp.MustCompile(`^(/items/\d+)?/(apiVersion|kind|metadata/name|metadata/namespace)$`)

// liftSecrets handles the texts that have been inlined.
func (f *file) liftSecrets(owner *v1.Node) {
	if document.KeepsEncrypted(owner) {
		return
	}
	l := &lifter{file: f, owner: owner}
	holdsObjects := owner.Get("chart") == nil && owner.Get("module") == nil
	for _, text := range append([]*v1.Node{owner.Get("body"), owner.Get("patch")}, owner.Get("files").Children()...) {
		if !text.Is(v1.StringNode) {
			continue
		}
		encrypted := sops.Parse(text.At.File, []byte(text.Text))
		if encrypted == nil || encrypted.IsForCluster() {
			continue
		}
		var problems v1.Problems
		text.Text, problems = l.liftYAML(encrypted, text.Key, text.At, holdsObjects, false)
		for _, p := range problems {
			p.Line += text.At.Line // It may stand in the document.
			f.problems = append(f.problems, p)
		}
	}
	for _, text := range owner.Get("module", "files").Children() {
		f.refuseEncrypted(text, "a module's files cannot be secret; give the values to its variables, in the section's own file, "+
			"or set keepEncrypted on the section, if a provider decrypts it")
	}
	l.save()
}

// refuseEncrypted also empties the text, which would only cause more errors.
func (f *file) refuseEncrypted(text *v1.Node, why string) {
	if text != nil && sops.Parse(text.At.File, []byte(text.Text)) != nil {
		f.problems.Add(v1.Position{File: text.At.File, Line: text.At.Line + 1}, sops.Field, "SOPS has encrypted this file, but %s", why)
		text.Text = ""
	}
}

// lift returns the token for a value at a place in the owner's files.
func (l *lifter) lift(place string, value *v1.Node, at v1.Position) string {
	token := hidden.Token(place)
	if l.masks() {
		value = hidden.Mask(nil, token, value)
	}
	secret := value.Named(token)
	secret.Place(at)
	l.secrets = append(l.secrets, secret)
	return secret.Key
}

func (l *lifter) save() {
	if l.secrets == nil {
		return
	}
	secrets := &v1.Node{Kind: v1.MapNode, At: l.owner.At}
	seen := map[string]bool{} // A key may be in a file twice, which is for the file's reader to refuse.
	for _, secret := range slices.Concat(l.secrets, l.owner.Get("secrets").Children()) {
		if !seen[secret.Key] {
			secrets.Items, seen[secret.Key] = append(secrets.Items, secret), true
		}
	}
	*l.owner = *l.owner.With("secrets", secrets)
}

// liftYAML returns a file of YAML or JSON with tokens, or "" with problems.
func (l *lifter) liftYAML(encrypted *sops.File, name string, at v1.Position, holdsObjects, forKustomize bool) (string, v1.Problems) {
	problems := encrypted.Decrypt(l.ageKeys())
	if problems != nil {
		return "", problems
	}
	text, unfit := encrypted.Replace(func(v sops.Value) *v1.Node {
		if forKustomize && v.Pointer == "/kind" && v.Node.Text != "Secret" && v.Node.Text != "ConfigMap" {
			problems.Add(v1.Position{File: at.File, Line: v.Line}, sops.Field, "SOPS has encrypted all of this object, so kustomize could not "+
				"follow or merge the names in it; encrypt only its secrets, with encrypted_regex")
		}
		if holdsObjects && identityPointer.MatchString(v.Pointer) {
			return v.Node
		}
		place := name + "\n" + strconv.Itoa(v.Document) + v.Pointer
		return tree.Text(l.lift(place, v.Node, v1.Position{File: at.File, Line: at.Line + v.Line}))
	})
	problems.Merge(unfit)
	if problems != nil {
		return "", problems
	}
	return text, nil
}

// liftReached handles the files of a kustomization, before they are stored. It reports false after adding problems.
func (f *file) liftReached(group *v1.Node, reached *kustomize.Reached, locate func(name string) v1.Position) bool {
	if document.KeepsEncrypted(group) {
		return true
	}
	l, before := &lifter{file: f, owner: group}, len(f.problems)
	for _, name := range slices.Sorted(maps.Keys(reached.Files)) {
		at := locate(name)
		encrypted := sops.Parse(at.File, reached.Files[name])
		if encrypted == nil || encrypted.IsForCluster() {
			continue
		}
		place, _ := filepath.Rel(reached.Dir, name) // Both are relative.
		text, problems := l.liftForKustomize(encrypted, filepath.ToSlash(place), at, reached.Generated[name])
		reached.Files[name] = []byte(text)
		f.problems.Merge(problems)
	}
	l.save()
	return len(f.problems) == before
}

func (l *lifter) liftForKustomize(encrypted *sops.File, name string, at v1.Position, use kustomize.GeneratorUse) (string, v1.Problems) {
	if use == kustomize.NotGenerated {
		return l.liftYAML(encrypted, name, at, true, true)
	}
	if problems := encrypted.Decrypt(l.ageKeys()); problems != nil {
		return "", problems
	}
	content, problems := encrypted.Plain()
	if use == kustomize.AsValue {
		return l.lift(name, hidden.Bytes(content), at), problems
	}

	text, invalid := document.Text(at.File, content)
	problems.Merge(invalid)
	var lines []string
	for i, line := range strings.Split(strings.TrimSuffix(string(text), "\n"), "\n") {
		key, value, isVariable := strings.Cut(strings.TrimLeftFunc(line, unicode.IsSpace), "=")
		here := v1.Position{File: at.File, Line: i + 1}
		switch {
		case key == "" || key[0] == '#':
			lines = append(lines, "")
		case !isVariable || !variableName.MatchString(key): // Kustomize would quote it.
			return "", v1.Problems{v1.NewProblem(here, sops.Field, "envs: this line of the decrypted file is no KEY=VALUE")}
		default:
			lines = append(lines, key+"="+l.lift(name+"\n"+key, tree.Text(value), here))
		}
	}
	return strings.Join(lines, "\n") + "\n", problems
}

var variableName = regexp.MustCompile(`^[-._a-zA-Z0-9]+$`)

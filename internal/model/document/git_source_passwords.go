package document

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// A source stores each of its passwords as text, or as {fromVault: …}, which the server looks up when it needs it.

// sourcePassword is one place in a source's spec.
type sourcePassword struct {
	pointer string
	// recipient names the password together with whoever gets it. One is kept only while that stays the same.
	recipient string
	value     **v1.Node
}

// sourcePasswords returns the places that are filled in. It first copies what the spec may share with another.
func sourcePasswords(spec *v1.GitSourceSpec) []sourcePassword {
	var all []sourcePassword
	remote := spec.URL
	if spec.Forge != nil {
		spec.Forge = new(*spec.Forge)
		remote += " " + spec.Forge.URL
		remote = strings.TrimSpace(remote)
		all = append(all, sourcePassword{"/forge/token", "token " + remote, &spec.Forge.Token})
	}
	all = append(all,
		sourcePassword{"/password", "password " + remote, &spec.Password},
		sourcePassword{"/sshKey", "sshKey " + spec.URL, &spec.SSHKey},
		sourcePassword{"/ageKey", "ageKey " + spec.URL, &spec.AgeKey},
		sourcePassword{"/webhookSecret", "webhookSecret", &spec.WebhookSecret},
	)
	spec.ChartLogins = slices.Clone(spec.ChartLogins)
	for i, login := range spec.ChartLogins {
		all = append(all, sourcePassword{fmt.Sprintf("/chartLogins/%d/password", i), "chart " + login.Repo, &spec.ChartLogins[i].Password})
	}
	return slices.DeleteFunc(all, func(p sourcePassword) bool { return (*p.value).Absent() })
}

func (p sourcePassword) field() string { return "spec" + strings.ReplaceAll(p.pointer, "/", ".") }

// SourcePasswordNodes returns the passwords of a GitSource's spec as they are written, for whoever looks up references.
func SourcePasswordNodes(spec *v1.Node) []*v1.Node {
	nodes := []*v1.Node{spec.Get("password"), spec.Get("sshKey"), spec.Get("ageKey"), spec.Get("webhookSecret"), spec.Get("forge", "token")}
	for _, login := range spec.Get("chartLogins").Children() {
		nodes = append(nodes, login.Get("password"))
	}
	return slices.DeleteFunc(nodes, (*v1.Node).Absent)
}

// readSourcePasswords puts its text in place of each reference that has been looked up.
func readSourcePasswords(spec *v1.GitSourceSpec) (problems v1.Problems) {
	for _, p := range sourcePasswords(spec) {
		written := *p.value
		switch {
		case written.Scalar():
			*p.value = tree.Text(written.Text)
		case form.Unresolved(written) != "":
			problems.Add(written.At, p.field(), "%s: %s", p.field(), form.Unresolved(written))
		case form.NamesVault(written), form.IsKeep(written):
		case form.IsReference(written) && written.Get("value").Scalar():
			*p.value = tree.Text(written.TextOf("value"))
		default:
			const forms = "the password itself, {fromEnv: NAME}, {fromFile: PATH}, {fromVault: PATH#KEY} or {keep: true}"
			problems.Add(written.At, p.field(), "%s: give "+forms, p.field())
		}
	}
	return problems
}

// KeepSourcePasswords puts the stored password in place of each {keep: true}.
// It refuses one that would go to another URL, since whoever owns that would learn it.
func KeepSourcePasswords(spec *v1.GitSourceSpec, stored v1.GitSourceSpec) (problems v1.Problems) {
	before := sourcePasswords(&stored)
	for _, p := range sourcePasswords(spec) {
		if !form.IsKeep(*p.value) {
			continue
		}
		i := slices.IndexFunc(before, func(old sourcePassword) bool { return old.recipient == p.recipient })
		if i < 0 {
			problems.Add((*p.value).At, p.field(), "%s: there is no stored one to keep for this URL; give it again", p.field())
			continue
		}
		*p.value = *before[i].value
	}
	return problems
}

// MaskSource returns a spec with {keep: true} in place of each password. A reference to Vault stays.
func MaskSource(spec v1.GitSourceSpec) v1.GitSourceSpec {
	for _, p := range sourcePasswords(&spec) {
		if (*p.value).Scalar() {
			*p.value = tree.From(map[string]bool{"keep": true}, v1.Position{})
		}
	}
	return spec
}

// SourcePasswordPointers returns the places in a spec that must not be shown.
func SourcePasswordPointers(spec v1.GitSourceSpec) (pointers []string) {
	for _, p := range sourcePasswords(&spec) {
		pointers = append(pointers, p.pointer)
	}
	return pointers
}

// ResolveSource returns a spec in which each password is text. A function looks up those that are in Vault.
func ResolveSource(spec v1.GitSourceSpec, lookUp func(reference string) (string, error)) (v1.GitSourceSpec, error) {
	for _, p := range sourcePasswords(&spec) {
		if (*p.value).Scalar() {
			continue
		}
		text, err := lookUp(form.VaultReference(*p.value))
		if err != nil {
			return spec, fmt.Errorf("%s: %w", p.field(), err)
		}
		*p.value = tree.Text(text)
	}
	return spec, nil
}

// SendsNewVaultValue reports whether a spec has a reference to Vault that the stored one lacks for the same URL.
func SendsNewVaultValue(spec, stored v1.GitSourceSpec) bool {
	before := sourcePasswords(&stored)
	return slices.ContainsFunc(sourcePasswords(&spec), func(p sourcePassword) bool {
		isSame := func(old sourcePassword) bool { return old.recipient == p.recipient && Same(*old.value, *p.value) }
		return !(*p.value).Scalar() && !slices.ContainsFunc(before, isSame)
	})
}

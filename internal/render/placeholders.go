package render

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/addon"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// Masking what comes from a secret does not stop a template that branches on one, or a pattern that it fails.
// So untrusted documents are prepared against a copy of the stored state that has no secret at all.
// That needs an Environment without Generate, in which generated values, draws and values from Vault are placeholders too.

// Placeholders copies a stored state, and documents for it, with a placeholder for each secret.
// It never changes what it is given, and is safe for concurrent use.
type Placeholders struct {
	actual  Stored
	written *document.Set
	key     revision.Key
	// passwords are the keys that any template takes as passwords.
	passwords profile.Passwords
	// catalogs and states are the copies, and digests holds the new digest of each state by the real one.
	catalogs map[string]*inventory.Catalog
	states   map[string]*profile.State
	digests  map[string]string

	addonPasswords sync.Map
	parameters     func() storedFields
}

// NewPlaceholders takes the documents as they were decoded, since those may make more keys passwords.
func NewPlaceholders(actual Stored, written *document.Set, key revision.Key) *Placeholders {
	p := &Placeholders{
		actual: actual, written: written, key: key,
		catalogs: map[string]*inventory.Catalog{}, states: map[string]*profile.State{}, digests: map[string]string{},
	}
	p.parameters = sync.OnceValue(p.storedParameters)
	p.passwords = profile.PasswordsOf(actual.Outlines)
	for key, isPassword := range profile.PasswordsOf(p.writtenVersions()) {
		p.passwords[key] = p.passwords[key] || isPassword
	}
	for name, catalog := range actual.Catalogs {
		p.catalogs[name] = inventory.Open(p.Contents(catalog.Contents))
		if catalog.IsPartial() {
			p.catalogs[name] = inventory.OpenOver(p.catalogs[name].Contents, placeholderRecords{p, catalog})
		}
	}
	for digest, state := range actual.ProfileStates {
		copied := p.state(state)
		p.digests[digest] = copied.Digest(key)
		p.states[p.digests[digest]] = copied
	}
	return p
}

func (p *Placeholders) writtenVersions() map[v1.TemplateRef]*v1.TemplateDocument {
	versions := map[v1.TemplateRef]*v1.TemplateDocument{}
	for _, doc := range p.written.Templates {
		versions[doc.Ref()] = doc
	}
	return versions
}

// Stored returns the copy of the state. It has no Released, since revisions hold secrets.
func (p *Placeholders) Stored() Stored {
	actual := p.actual
	stored := Stored{
		Templates: map[v1.TemplateRef]*v1.TemplateDocument{}, Outlines: map[v1.TemplateRef]*v1.TemplateDocument{},
		Clusters: map[string]*Spec{}, Waiting: map[string]WaitingSpec{}, Histories: map[string]addon.History{},
		Catalogs: maps.Clone(p.catalogs), ProfileStates: maps.Clone(p.states),
		Withdrawn: actual.Withdrawn, Reported: actual.Reported, Holdings: actual.Holdings, Leaving: actual.Leaving, Confined: actual.Confined,
	}
	whole := map[v1.TemplateRef]func() *v1.TemplateDocument{}
	for ref, outline := range actual.Outlines {
		stored.Outlines[ref] = p.template(outline)
		whole[ref] = sync.OnceValue(func() *v1.TemplateDocument { return p.template(actual.ReadTemplate(ref)) })
		if actual.Templates[ref] != nil {
			stored.Templates[ref] = stored.Outlines[ref]
		}
	}
	stored.ReadTemplate = func(ref v1.TemplateRef) *v1.TemplateDocument { return whole[ref]() }

	for name, spec := range actual.Clusters {
		stored.Clusters[name] = p.Spec(spec)
	}
	for _, spec := range actual.Rivals {
		stored.Rivals = append(stored.Rivals, p.Spec(spec))
	}
	for name, waiting := range actual.Waiting {
		stored.Waiting[name] = WaitingSpec{Spec: p.Spec(waiting.Spec), Stays: waiting.Stays}
	}
	for _, doc := range actual.Documents {
		stored.Documents = append(stored.Documents, p.Document(doc))
	}
	for name, history := range actual.Histories {
		copied := addon.History{Before: p.Addon(history.Before), Changes: slices.Clone(history.Changes)}
		for i, change := range history.Changes {
			copied.Changes[i].After = p.Addon(change.After)
		}
		stored.Histories[name] = copied
	}
	return stored
}

// Spec copies a stored one, which may be nil. It names the fields to keep, so that a new one is left out until it is known to be safe.
func (p *Placeholders) Spec(actual *Spec) *Spec {
	if actual == nil {
		return nil
	}
	s := &Spec{
		Name: actual.Name, Labels: actual.Labels, ClusterSpec: actual.ClusterSpec, Profile: actual.Profile, Answers: p.answers(actual.Answers),
		Kubernetes: actual.Kubernetes, RenderedFor: actual.RenderedFor, Machines: actual.Machines, Flux: actual.Flux,
	}
	s.Profile.Snapshot, s.Profile.Overlay = p.digests[actual.Profile.Snapshot], p.digests[actual.Profile.Overlay]
	if len(actual.Groups)+len(actual.Patches) > 0 {
		own := replaceIn(p.replacer(v1.KindCluster), v1.ClusterSpec{Groups: actual.Groups, Patches: actual.Patches})
		s.Groups, s.Patches = own.Groups, own.Patches
	}
	pins := Pins{}
	for catalog, records := range actual.Pins {
		pins[catalog] = map[string]form.Answers{}
		for name, answers := range records {
			pins[catalog][name] = p.answers(answers)
		}
	}
	s.Pins, s.Records = pin(s.Answers, p.catalogs, pins, p.key)
	if actual.Addon != nil {
		s.Addon = p.binding(actual)
	}
	return s
}

func (p *Placeholders) binding(actual *Spec) *Binding {
	name, binding := actual.AddonName(), *actual.Addon
	binding.Settings.Values = p.replacer(v1.KindAddon).values(binding.Settings.Values, "", p.passwordsOfAddon(name))
	history := p.actual.Histories[name]
	candidates := []*v1.AddonDocument{findAddon(p.actual.Documents, name), history.Before}
	for _, change := range history.Changes {
		candidates = append(candidates, change.After)
	}
	for _, doc := range candidates {
		if addon.For(doc, actual.Labels).Digest(p.key) == actual.Addon.Choice {
			binding.Choice = addon.For(p.Addon(doc), actual.Labels).Digest(p.key)
			break
		}
	}
	return &binding
}

func findAddon[D v1.StoredDocument](documents []D, name string) *v1.AddonDocument {
	for _, doc := range documents {
		if found, isAddon := any(doc).(*v1.AddonDocument); isAddon && found.Metadata.Name == name {
			return found
		}
	}
	return nil
}

// passwordsOfAddon returns the keys that its templates take as passwords, and those that only others know, as passwords.
func (p *Placeholders) passwordsOfAddon(name string) profile.Passwords {
	if known, found := p.addonPasswords.Load(name); found {
		return known.(profile.Passwords)
	}
	stored, written := findAddon(p.actual.Documents, name), findAddon(p.written.Addons, name)
	if stored == nil {
		stored = cmp.Or(written, &v1.AddonDocument{})
	}
	of := func(versions map[v1.TemplateRef]*v1.TemplateDocument, doc *v1.AddonDocument) profile.Passwords {
		versions = maps.Clone(versions)
		maps.DeleteFunc(versions, func(ref v1.TemplateRef, _ *v1.TemplateDocument) bool { return ref.Name != doc.Spec.Template.Name })
		return profile.PasswordsOf(versions)
	}
	passwords := maps.Clone(p.passwords)
	if findAddon(p.actual.Documents, name) == nil { // It has no stored value that a plain field could uncover.
		maps.Copy(passwords, of(p.writtenVersions(), stored))
	}
	maps.Copy(passwords, of(p.actual.Outlines, stored))
	for _, more := range []profile.Passwords{of(p.actual.Outlines, cmp.Or(written, stored)), of(p.writtenVersions(), cmp.Or(written, stored))} {
		for key, isPassword := range more {
			passwords[key] = passwords[key] || isPassword
		}
	}
	p.addonPasswords.Store(name, passwords)
	return passwords
}

func (p *Placeholders) answers(actual form.Answers) form.Answers {
	answers, r := maps.Clone(actual), p.replacer("")
	for key, answer := range actual {
		answer.Value = r.value(answer.Value, "", answer.Secret || answer.Origin == v1.OriginProfile && p.passwords[key])
		answer.IsPlaceholder = answer.Marked
		answers[key] = answer
	}
	return answers
}

// Contents copies those of a catalog.
func (p *Placeholders) Contents(actual inventory.Contents) inventory.Contents {
	contents := inventory.Contents{Definition: actual.Definition}
	contents.Fields = unchecked(replaceIn(p.replacer(v1.KindCatalog), v1.CatalogSpec{Fields: actual.Fields}).Fields)
	for _, record := range actual.Records {
		contents.Records = append(contents.Records, p.record(record))
	}
	return contents
}

func (p *Placeholders) record(actual inventory.Record) inventory.Record {
	return inventory.Record{Name: actual.Name, Answers: p.answers(actual.Answers)}
}

// placeholderRecords copies the records of a catalog as they are read.
type placeholderRecords struct {
	placeholders *Placeholders
	actual       inventory.RecordSource
}

func (r placeholderRecords) Record(name string) (inventory.Record, bool) {
	record, exists := r.actual.Record(name)
	return r.placeholders.record(record), exists
}

func (r placeholderRecords) From(position int) iter.Seq2[int, inventory.Record] {
	return func(yield func(int, inventory.Record) bool) {
		for i, record := range r.actual.From(position) {
			if !yield(i, r.placeholders.record(record)) {
				return
			}
		}
	}
}

func (p *Placeholders) state(actual *profile.State) *profile.State {
	r := p.replacer(v1.KindProfile)
	state := &profile.State{Settings: r.spec(actual.Settings), Values: r.values(actual.Values, "", p.passwords)}
	state.Patches = replaceIn(r, v1.ProfileSpec{Patches: actual.Patches}).Patches
	copyAll := func(all []profile.Manifests) (copies []profile.Manifests) {
		for _, m := range all {
			copies = append(copies, profile.Manifests{Secret: m.Secret, Key: m.Key, Text: placeholderManifests(m.Text, keptPlaceholder)})
		}
		return copies
	}
	state.Client, state.Platform = copyAll(actual.Client), copyAll(actual.Platform)
	return state
}

func (p *Placeholders) template(actual *v1.TemplateDocument) *v1.TemplateDocument {
	doc := &v1.TemplateDocument{}
	_ = tree.Decode(p.replacer(v1.KindTemplate).document(cmp.Or(actual.Node, tree.From(actual, v1.Position{}))), doc) // It was decoded before.
	doc.Spec.Parameters = unchecked(doc.Spec.Parameters)
	return doc
}

// unchecked returns fields whose passwords may be anything.
func unchecked(fields []v1.FormField) []v1.FormField {
	for i := range fields {
		if fields[i].IsSecret() {
			fields[i].Unchecked, fields[i].Unique = true, false
		}
	}
	return fields
}

// Document copies a stored add-on, policy, profile, Secret or source, which may be nil.
func (p *Placeholders) Document(actual v1.StoredDocument) v1.StoredDocument {
	switch actual := actual.(type) {
	case *v1.AddonDocument:
		return p.Addon(actual)
	case *v1.ProfileDocument:
		return &v1.ProfileDocument{Header: headerOf(actual), Spec: replaceIn(p.replacer(v1.KindProfile), actual.Spec)}
	case *v1.GitSourceDocument:
		return &v1.GitSourceDocument{Header: headerOf(actual), Spec: replaceIn(p.replacer(v1.KindSource), actual.Spec)}
	case *v1.SecretDocument:
		doc := &v1.SecretDocument{Header: headerOf(actual), Type: actual.Type, Immutable: actual.Immutable, StringData: map[string]string{}}
		for key, text := range actual.StringData {
			doc.StringData[key] = placeholderManifests(text, keptPlaceholder)
		}
		return doc
	case *v1.PolicyDocument:
		return &v1.PolicyDocument{Header: headerOf(actual), Spec: replaceIn(p.replacer(v1.KindPolicy), actual.Spec)}
	}
	return nil
}

// Addon is Document for an add-on.
func (p *Placeholders) Addon(actual *v1.AddonDocument) *v1.AddonDocument {
	if actual == nil {
		return nil
	}
	r := p.replacer(v1.KindAddon)
	r.passwords = p.passwordsOfAddon(actual.Metadata.Name)
	return &v1.AddonDocument{Header: headerOf(actual), Spec: replaceIn(r, actual.Spec)}
}

// headerOf leaves out the node that the document was read from.
func headerOf(doc v1.Document) v1.Header {
	return v1.Header{APIVersion: doc.Head().APIVersion, Kind: doc.Head().Kind, Metadata: doc.Head().Metadata}
}

// replaceIn copies the spec of a document.
func replaceIn[S any](r *secretReplacer, actual S) (spec S) {
	_ = tree.Decode(r.spec(tree.From(actual, v1.Position{})), &spec) // It was decoded before, or is a part of such a one.
	return spec
}

// Package masking hides what a caller may not read, and finds it again when the caller sends it back.
package masking

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/render/profile"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
)

// filesChange starts a notice that format 1 stored with the content of the files.
const filesChange = "its profile's nodeSettings.files changes"

// Masker reads what is a secret in a workspace.
type Masker struct{ Outlines *librarydb.Outlines }

// Mask hides what is a secret now, and was not when a plan, a release or an audit entry was stored. Those are never rewritten.
// Its methods work in place.
type Mask struct {
	*profile.Exposed
	view View
}

// New returns the mask for some state that has been read already. The outlines are of all versions that have ever been published.
func New(view View, outlines map[v1.TemplateRef]*v1.TemplateDocument, documents []v1.StoredDocument, states map[string]*profile.State) Mask {
	return Mask{profile.FindExposed(outlines, documents, states), view}
}

// Read returns the mask for the transaction's caller.
func (m Masker) Read(tx *db.Tx) (Mask, error) {
	documents, err := librarydb.Documents(tx)
	if err != nil {
		return Mask{}, err
	}
	states, err := librarydb.ProfileStates(tx)
	if err != nil {
		return Mask{}, err
	}
	var outlines map[v1.TemplateRef]*v1.TemplateDocument
	if profile.HaveValues(states) {
		if outlines, err = m.Outlines.All(tx); err != nil {
			return Mask{}, err
		}
	}
	return New(ViewOf(tx), outlines, documents, states), nil
}

// Audit masks the entries of a workspace's log.
func (m Masker) Audit(tx *db.Tx, entries []v1.AuditEntry) error {
	mask, err := m.Read(tx)
	if err != nil {
		return err
	}
	for i, entry := range entries {
		for j, change := range entry.Changes {
			if entry.Kind == string(v1.KindProfile) && mask.hidesEdit(entry.Name, change.Field, change.Before, change.After) {
				entry.Changes[j] = audit.Hidden(change.Field)
			}
		}
		entries[i].Changes = redact.Value(entry.Changes)
	}
	return nil
}

// Plan masks a plan.
func (m Mask) Plan(p *v1.Plan) {
	for _, edit := range slices.Concat(p.Edits, p.Additions) {
		for i, field := range edit.Fields {
			if edit.Kind == "ClusterProfile" && m.hidesEdit(edit.Name, field.Label, field.Before, field.After) {
				edit.Fields[i] = hiddenField(field)
			}
		}
	}
	m.declared(p)
	groups, blocked := p.Groups, p.Blocked
	if p.Live != nil {
		groups = slices.Concat(groups, p.Live.Groups)
		blocked = slices.Concat(blocked, p.Live.Refused)
	}
	for _, breaking := range p.Breaking {
		blocked = slices.Concat(blocked, breaking.WouldBlock)
	}
	for _, group := range groups {
		m.Changes(group.Changes)
	}
	for _, cluster := range blocked {
		m.problems(cluster.Errors)
	}
	m.problems(p.Warnings)
	for i, notice := range p.Notices {
		p.Notices[i].Message = m.Redact(notice.Message)
		if strings.HasPrefix(notice.Message, filesChange) {
			p.Notices[i].Message = filesChange
		}
	}
	for _, steps := range p.Steps {
		for i, step := range steps.Steps {
			steps.Steps[i] = m.Redact(step)
		}
	}
	*p = redact.Value(*p)
}

func (m Mask) declared(p *v1.Plan) {
	for i, d := range p.Declared {
		key, _, _ := strings.Cut(d.Name, ".") // The rest is a place in an object.
		secret := d.Origin == v1.OriginProfile && m.IsPassword(key) || m.In([]byte(d.Before)) || m.In([]byte(d.After))
		if d.Kind == v1.DeclaredValue && secret {
			p.Declared[i].Declaration = d.Hide()
		}
	}
}

// hidesEdit reports whether the edit of a profile's field must be hidden. An edit of a patch does not tell what the patch is for.
func (m Mask) hidesEdit(name, label string, before, after json.RawMessage) bool {
	isPatch := strings.HasPrefix(label, "patches") && !strings.Contains(label, ".target")
	if (isPatch || holdsFile(label, before, after)) && !m.view.ReadsBodies() {
		return true
	}
	return m.InEdit(name, label, before) || m.InEdit(name, label, after)
}

// holdsFile reports whether the edit of a profile's field has the content of a file for hosts.
func holdsFile(label string, before, after json.RawMessage) bool {
	key := []byte(`"content"`)
	return strings.HasPrefix(label, "nodeSettings") &&
		(strings.HasSuffix(label, ".content") || bytes.Contains(before, key) || bytes.Contains(after, key))
}

// Changes masks the changes to some objects.
func (m Mask) Changes(changes []v1.ObjectChange) {
	inExample := func(e v1.FieldExample) bool { return m.In(e.Before) || m.In(e.After) }
	for _, change := range changes {
		for i, risk := range change.Risks {
			change.Risks[i].Text = m.Redact(risk.Text)
			change.Risks[i].Topic = m.Redact(risk.Topic)
		}
		for i, field := range change.Fields {
			if m.In(field.Before) || m.In(field.After) || slices.ContainsFunc(field.Others, inExample) {
				change.Fields[i] = hiddenField(field)
			}
		}
	}
}

func hiddenField(field v1.FieldChange) v1.FieldChange {
	return v1.FieldChange{Path: field.Path, Label: field.Label, Hidden: true}
}

func (m Mask) problems(problems v1.Problems) {
	for i, p := range problems {
		problems[i].Message = m.Redact(p.Message)
	}
}

// Cluster masks a cluster.
func (m Mask) Cluster(c *v1.Cluster) {
	c.ClusterDocument = m.view.Cluster(c.ClusterDocument)
	for key, value := range c.Status.Values {
		if value.Origin == v1.OriginProfile && m.hidesValue(key, value.Value) {
			c.Status.Values[key] = v1.EffectiveValue{Origin: value.Origin, Catalog: value.Catalog}
		}
	}
	c.Status = redact.Value(c.Status)
}

// hidesValue reports whether a value that a form has from a profile is a password. A migration may have renamed its key.
func (m Mask) hidesValue(key string, value any) bool {
	text, _ := json.Marshal(value) // It is part of a document.
	return m.IsPassword(key) || m.In(text)
}

// Preview masks the form of a cluster.
func (m Mask) Preview(preview *v1.Preview) {
	for i, entry := range preview.Entries {
		if entry.Origin == v1.OriginProfile && m.hidesValue(entry.Key, entry.Value) {
			preview.Entries[i].Value = nil
		}
	}
	m.problems(preview.Problems)
	for i, section := range preview.Sections {
		preview.Sections[i].YAML = m.Redact(section.YAML)
	}
	*preview = redact.Value(*preview)
}

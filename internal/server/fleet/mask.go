package fleet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/render/profile"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

const filesChange = "its profile's nodeSettings.files changes"

// mask hides what is a secret now, and was not when a plan, a release or an audit entry was stored. Those are never rewritten.
type mask struct {
	*profile.Exposed
	// readsPatches tells that the caller may read what the patches and files of profiles spell out.
	readsPatches bool
}

// readMask reads the templates only if some profile has had values.
func (f *Fleet) readMask(tx *store.Tx) (mask, error) {
	documents, err := tx.Documents()
	if err != nil {
		return mask{}, fmt.Errorf("read the profiles: %w", err)
	}
	states, err := tx.ProfileStates()
	if err != nil {
		return mask{}, fmt.Errorf("read the earlier states of profiles: %w", err)
	}
	var templates library
	if profile.HaveValues(states) {
		if templates, err = readLibrary(tx); err != nil {
			return mask{}, fmt.Errorf("read the templates: %w", err)
		}
	}
	return mask{profile.FindExposed(templates.all(), documents, states), f.readsBodies()}, nil
}

// mask returns that of the state which a plan is made from.
func (s *snapshot) mask() mask {
	return mask{profile.FindExposed(s.all(), s.Documents, s.ProfileStates), s.fleet.readsBodies()}
}

// maskPlans masks some plans in place.
func (f *Fleet) maskPlans(tx *store.Tx, plans ...*v1.Plan) error {
	m, err := f.readMask(tx)
	if err != nil {
		return err
	}
	for _, p := range plans {
		m.plan(p)
	}
	return nil
}

func (m mask) plan(p *v1.Plan) {
	for _, edit := range p.Edits {
		for i, field := range edit.Fields {
			if edit.Kind == "ClusterProfile" && m.hidesEdit(edit.Name, field.Label, field.Before, field.After) {
				edit.Fields[i] = hiddenField(field)
			}
		}
	}
	m.declared(p)
	groups, blocked := p.Groups, p.Blocked
	if p.Live != nil {
		groups, blocked = slices.Concat(groups, p.Live.Groups), slices.Concat(blocked, p.Live.Refused)
	}
	for _, breaking := range p.Breaking {
		blocked = slices.Concat(blocked, breaking.WouldBlock)
	}
	for _, group := range groups {
		m.changes(group.Changes)
	}
	for _, cluster := range blocked {
		m.problems(cluster.Errors)
	}
	m.problems(p.Warnings)
	for i, notice := range p.Notices {
		p.Notices[i].Message = m.Redact(notice.Message)
		if strings.HasPrefix(notice.Message, filesChange) { // Earlier releases went on to quote them.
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

// hidesEdit reports whether the edit of a profile's field must be hidden. An edit of a patch does not tell what the patch is for.
func (m mask) hidesEdit(name, label string, before, after json.RawMessage) bool {
	if strings.HasPrefix(label, "patches") && !strings.Contains(label, ".target") && !m.readsPatches {
		return true
	}
	if holdsFile(label, before, after) && !m.readsPatches {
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

func (m mask) changes(changes []v1.ObjectChange) {
	inExample := func(e v1.FieldExample) bool { return m.In(e.Before) || m.In(e.After) }
	for _, change := range changes {
		m.risks(change.Risks)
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

func (m mask) problems(problems v1.Problems) {
	for i, p := range problems {
		problems[i].Message = m.Redact(p.Message)
	}
}

// maskAudit masks the entries of a workspace's log in place.
func (f *Fleet) maskAudit(tx *store.Tx, entries []v1.AuditEntry) error {
	m, err := f.readMask(tx)
	if err != nil {
		return err
	}
	for i, entry := range entries {
		for j, change := range entry.Changes {
			if entry.Kind == string(v1.KindProfile) && m.hidesEdit(entry.Name, change.Field, change.Before, change.After) {
				entry.Changes[j] = v1.AuditChange{Field: change.Field, Hidden: true}
			}
		}
		entries[i].Changes = redact.Value(entry.Changes)
	}
	return nil
}

// maskClusters masks some clusters in place.
func (f *Fleet) maskClusters(tx *store.Tx, clusters ...*v1.Cluster) error {
	m, err := f.readMask(tx)
	if err != nil {
		return err
	}
	for _, c := range clusters {
		c.ClusterDocument = f.visibleCluster(c.ClusterDocument)
		for key, value := range c.Status.Values {
			if value.Origin == v1.OriginProfile && m.hidesValue(key, value.Value) {
				c.Status.Values[key] = v1.EffectiveValue{Origin: value.Origin, Catalog: value.Catalog}
			}
		}
		c.Status = redact.Value(c.Status)
	}
	return nil
}

// hidesValue reports whether a value that a form has from a profile is a password. A migration may have renamed its key.
func (m mask) hidesValue(key string, value any) bool {
	text, _ := json.Marshal(value) // It is part of a document.
	return m.IsPassword(key) || m.In(text)
}

// preview masks the form of a cluster in place.
func (m mask) preview(preview *v1.Preview) {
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

package form

import (
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Answer is the value of one field.
type Answer struct {
	// Value is a typed scalar, a select's text, a record's name, a list of those, or an object. A password may be {fromVault: …}.
	Value     *v1.Node       `json:"value"`
	Origin    v1.ValueOrigin `json:"origin"`
	Secret    bool           `json:"secret,omitempty"`
	Catalog   string         `json:"catalog,omitempty"`
	Immutable bool           `json:"immutable,omitempty"`
	// Marked tells that it is Secret by the mark on its value, in a field that is no password.
	Marked bool `json:"marked,omitempty"`
	// IsPlaceholder tells that the value only stands in for a marked one.
	IsPlaceholder bool `json:"-"`
	// Named counts the leading records of an autoselected list that the user named.
	Named int `json:"named,omitempty"`
	// IDs number the items of a list of passwords; see ItemIDs.
	IDs []int `json:"ids,omitempty"`
	// Idle marks a value whose field does not apply just now. It is kept so that
	// switching a when off and on neither changes an immutable value nor loses a password.
	Idle bool `json:"idle,omitempty"`
}

// Answers is a filled form, by key. An optional field left empty has none.
type Answers map[string]Answer

// Texts returns the text of the value, or of each item of a list. That of an object is its JSON.
func (a Answer) Texts() []string {
	if a.IsObject() {
		return []string{string(a.Value.AppendJSON(nil))}
	}
	items := itemsOf(a.Value)
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = itemText(item)
	}
	return texts
}

// Shown returns the value, or for a secret the mask that stands for it.
// Sending the mask back keeps the stored value.
func (a Answer) Shown() *v1.Node {
	if a.Secret {
		return MaskPassword(a.Value)
	}
	return MaskURLs(a.Value)
}

// Show names one of its texts in a message, unless that is a secret.
func (a Answer) Show(text string) string {
	switch {
	case a.Marked:
		return "the secret value"
	case a.Secret:
		return "the password"
	}
	return problem.Quote(text)
}

// Active returns the answer of a field that applies and has one.
func (a Answers) Active(key string) (Answer, bool) {
	answer, ok := a[key]
	return answer, ok && !answer.Idle
}

// Written returns the values that the user set, as they would write them, with
// secrets masked. Filling the form with them again gives the same answers.
func (a Answers) Written() *v1.Node { return a.written(Answer.Shown) }

// Revealed is Written with the secrets themselves. It is never for showing.
func (a Answers) Revealed() *v1.Node { return a.written(Answer.revealed) }

func (a Answers) written(value func(Answer) *v1.Node) *v1.Node {
	written := &v1.Node{Kind: v1.MapNode}
	for _, key := range slices.Sorted(maps.Keys(a)) {
		answer := a[key]
		if answer.Origin == v1.OriginUser {
			written.Items = append(written.Items, value(answer).Named(key))
		} else if answer.Named > 0 {
			written.Items = append(written.Items, &v1.Node{Key: key, Kind: v1.ListNode, Items: answer.Value.Items[:answer.Named]})
		}
	}
	return written
}

// Secret is the text of a password in a template's data.
type Secret string

// Data returns an answer as a template sees it. A record's name is looked up by record.
func (p *Param) Data(answer Answer, record func(name string) any) any {
	one := func(value *v1.Node) any {
		options := p.Options()
		switch {
		case p.Catalog != "":
			return record(value.Text)
		case options != nil:
			return MarkURLs(tree.Exact(options[slices.Index(p.choices, value.Text)].Value))
		case p.IsSecret() || answer.Secret:
			return Secret(value.Text)
		}
		return MarkURLs(tree.Value(value))
	}
	if !p.IsList() {
		return one(answer.Value)
	}
	list := make([]any, len(answer.Value.Items))
	for i, item := range answer.Value.Items {
		list[i] = one(item)
	}
	return list
}

// Answer returns a value that the field has read as its answer.
func (p *Param) Answer(value *v1.Node, origin v1.ValueOrigin) Answer {
	marked := p.readsMarked && p.CanHide() && !p.IsSecret()
	return Answer{
		Value: value, Origin: origin, Secret: p.IsSecret() || marked, Marked: marked, IsPlaceholder: p.readsPlaceholder,
		Catalog: p.Catalog, Immutable: p.Immutable,
	}
}

// Records returns the answer that chooses the named records.
func (p *Param) Records(names []string, origin v1.ValueOrigin) Answer {
	list := &v1.Node{Kind: v1.ListNode}
	for _, name := range names {
		list.Items = append(list.Items, tree.Text(name))
	}
	if !p.IsList() {
		return p.Answer(list.Items[0], origin)
	}
	return p.Answer(list, origin)
}

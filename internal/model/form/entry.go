package form

import (
	"cmp"

	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Entry is a header or an input as whoever fills in the form meets it. Values are texts, so that no reader rounds a number.
type Entry struct {
	Header      string `json:"header,omitempty"`
	Key         string `json:"key,omitempty"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty" doc:"Markdown."`
	Span        int    `json:"span"`

	Control  string   `json:"control" enum:"header,string,number,boolean,password,choice,record"`
	Format   string   `json:"format,omitempty"`
	Choices  []string `json:"choices,omitempty"`
	Min      string   `json:"min,omitempty"`
	Max      string   `json:"max,omitempty"`
	MinItems *int     `json:"minItems,omitempty"`
	MaxItems *int     `json:"maxItems,omitempty" doc:"Only a list has it."`

	Required  bool     `json:"required,omitempty"`
	Immutable bool     `json:"immutable,omitempty"`
	Locked    bool     `json:"locked,omitempty" doc:"It is immutable, and has a stored value."`
	Stored    bool     `json:"stored,omitempty" doc:"It is a password, and {keep: true} stands for the stored one."`
	Value     []string `json:"value,omitempty" doc:"The value in force, or its items. Left out for a password."`
	Origin    Origin   `json:"origin,omitempty"`

	StoredItems []int `json:"storedItems,omitempty" doc:"For a stored list of passwords, its items' IDs. The item {keep: true, id: N} stands for one."`

	Catalog     string   `json:"catalog,omitempty"`
	Autoselect  bool     `json:"autoselect,omitempty"`
	Held        []string `json:"held,omitempty" doc:"The records that the stored cluster has in this field."`
	Offers      []Offer  `json:"offers,omitempty" doc:"The chosen records, then some that where and the search let through, the free ones first."`
	MoreToOffer bool     `json:"moreToOffer,omitempty"`
}

// Offer is a record that a field may choose.
type Offer struct {
	Name    string `json:"name"`
	Summary string `json:"summary" doc:"The values of its identifier fields."`
	Holder  string `json:"holder,omitempty" doc:"Who has it, if that keeps this cluster from taking it."`
}

// Entries returns the form as it stands with some answers: its headers, and the inputs that apply. The fields are those that the schema was made from.
func (s *Schema) Entries(fields []Field, in Input, answers Answers) []Entry {
	entries := []Entry{}
	for i := range fields {
		if p := s.byKey[fields[i].Key]; fields[i].Header != "" {
			entries = append(entries, Entry{Header: fields[i].Header, Control: "header", Span: widest})
		} else if p != nil && p.Field == &fields[i] && !p.Broken && p.Applies(answers) {
			entries = append(entries, p.entry(in, answers[p.Key]))
		}
	}
	return entries
}

// widest is how many columns a form has.
const widest = 4

func (p *Param) entry(in Input, answer Answer) Entry {
	text := func(bound *tree.Node) string { return cmp.Or(bound, &tree.Node{}).Text }
	e := Entry{
		Key: p.Key, Title: cmp.Or(p.Title, p.Key), Description: p.Description, Span: *cmp.Or(p.Span, new(1)),
		Control: p.scalar(), Format: p.Format, Choices: p.choices, Min: text(p.Min), Max: text(p.Max), MinItems: p.MinItems, MaxItems: p.MaxItems,
		Required:  !p.Optional && !p.Autoselect && p.fallback == nil && p.Fewest() > 0 && answer.Origin != FromProfile && answer.Origin != FromMigration,
		Immutable: p.Immutable, Locked: p.locked(in), Origin: answer.Origin, Catalog: p.Catalog, Autoselect: p.Autoselect,
	}
	switch {
	case p.IsSecret():
		e.Control, e.Choices, e.Stored = "password", nil, in.Prior[p.Key].Origin == FromUser
		if e.Stored && p.IsList() {
			e.StoredItems = in.Prior[p.Key].ItemIDs()
		}
		return e
	case p.Catalog != "":
		e.Control = "record"
		if prior := in.Prior[p.Key]; prior.Catalog == p.Catalog {
			e.Held = prior.Texts()
		}
	case p.choices != nil:
		e.Control = "choice"
	}
	e.Value = answer.Texts()
	return e
}

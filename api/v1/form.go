package v1

// File holds documents as they were saved.
type File struct {
	Name    string `json:"name" doc:"For errors."`
	Content []byte `json:"content"`
}

// YAMLText is documents as YAML.
type YAMLText struct {
	YAML string `json:"yaml"`
}

// ClusterPreviewRequest asks what some values would make of a cluster.
type ClusterPreviewRequest struct {
	Cluster  *Node             `json:"cluster" doc:"A Cluster document."`
	Stored   bool              `json:"stored,omitempty" doc:"It is an edit of the stored cluster with that name."`
	Draft    *File             `json:"draft,omitempty" doc:"A template to use in place of the one that the cluster names. The cluster is then only a sample."`
	Searches map[string]string `json:"searches,omitempty" doc:"By key, text in the records that the field is to offer."`
}

// RecordPreviewRequest asks what some values would make of a record.
type RecordPreviewRequest struct {
	Catalog string `json:"catalog,omitempty"`
	Draft   *File  `json:"draft,omitempty" doc:"A catalog to use in place of a stored one."`
	Record  Record `json:"record" doc:"With the name of a stored record, it is an edit of that."`
}

// Preview is a form as some values leave it. It holds no secret.
type Preview struct {
	Entries       []FormEntry      `json:"entries"`
	Problems      Problems         `json:"problems,omitempty" doc:"Those of the values, and of what they render."`
	DraftProblems Problems         `json:"draftProblems,omitempty" doc:"Those that the draft has whatever the values."`
	Sections      []PreviewSection `json:"sections,omitempty" doc:"What a draft renders, if there is no error."`
	Charts        []PreviewChart   `json:"charts,omitempty" doc:"Those in a draft's groups that have no error."`
}

// TemplateMigration is the way from one version of a template to another, field by field.
type TemplateMigration struct {
	Fields []FieldMove `json:"fields" doc:"A field that is not listed has no place in the other version."`
}

// PreviewChart is what a group's chart says of itself.
type PreviewChart struct {
	Group       string `json:"group"`
	Name        string `json:"name"`
	Version     string `json:"version"`
	AppVersion  string `json:"appVersion,omitempty"`
	Description string `json:"description,omitempty"`
	Defaults    string `json:"defaults,omitempty" doc:"The text of its values.yaml."`
}

// PreviewSection is the objects of one section or group.
type PreviewSection struct {
	Name string `json:"name"`
	YAMLText
}

// FormField is one entry of a schema as its author wrote it: an input or a header.
type FormField struct {
	Source `json:"-"`
	// Unchecked tells that the field's values are placeholders, which need not fit its rules.
	Unchecked bool `json:"-"`

	Header string `json:"header,omitempty" doc:"A heading between fields. It takes no other property."`

	Key         string `json:"key,omitempty" doc:"The name of the value in bodies and in a cluster's values."`
	Type        string `json:"type,omitempty" enum:"string,number,boolean,object" doc:"Not needed with enum, select or catalog. An object is any map, and setting one requires the role author."`
	Title       string `json:"title,omitempty" doc:"The label in the form."`
	Description string `json:"description,omitempty" doc:"Help for whoever fills in the form."`
	Span        *int   `json:"span,omitempty" doc:"The width in the form, from 1 to 4 columns."`

	Default    *Node            `json:"default,omitempty" doc:"The value when none is given."`
	Optional   bool             `json:"optional,omitempty" doc:"May be left empty, and is then not passed to the template."`
	Immutable  bool             `json:"immutable,omitempty" doc:"Cannot change once it has a value."`
	Unique     bool             `json:"unique,omitempty" doc:"No two clusters, or records of the catalog, may share a value."`
	Identifier *bool            `json:"identifier,omitempty" doc:"Whether the field shows in a record's one-line summary."`
	When       map[string]*Node `json:"when,omitempty" doc:"The field applies only if each of these fields has the given value, or one of a list."`

	Min       *Node  `json:"min,omitempty" doc:"The least number allowed."`
	Max       *Node  `json:"max,omitempty" doc:"The greatest number allowed."`
	MinLength *int   `json:"minLength,omitempty" doc:"The fewest characters allowed."`
	MaxLength *int   `json:"maxLength,omitempty" doc:"The most characters allowed."`
	Pattern   string `json:"pattern,omitempty" doc:"A regular expression (RE2) that must match; anchor it with ^ and $."`
	Format    string `json:"format,omitempty" enum:"password,date-time,url,email,uuid,cuid,cuid2,ulid,emoji,ipv4,ipv6,cidr,hostname"`
	MinItems  *int   `json:"minItems,omitempty" doc:"With maxItems, makes the field a list."`
	MaxItems  *int   `json:"maxItems,omitempty" doc:"With minItems, makes the field a list."`

	Enum     []*Node      `json:"enum,omitempty" doc:"The values allowed."`
	Select   []FormOption `json:"select,omitempty" doc:"Choices with a text for people and a value for the template."`
	Selector []FormOption `json:"selector,omitempty" doc:"Another spelling of select."`

	Catalog    string            `json:"catalog,omitempty" doc:"The catalog whose records the field chooses from."`
	Autoselect bool              `json:"autoselect,omitempty" doc:"Takes free records where none are named."`
	Where      map[string]string `json:"where,omitempty" doc:"Offers only the records whose fields have these values, which may hold {{ .key }}."`
}

// IsList reports whether the field holds a list of its kind of value.
func (f *FormField) IsList() bool { return f.MinItems != nil && f.MaxItems != nil }

// IsSecret reports whether the field's value must never be shown.
func (f *FormField) IsSecret() bool { return f.Format == "password" }

// IsObject reports whether the field holds a map of any shape.
func (f *FormField) IsObject() bool { return f.Type == "object" }

// MinValues returns how many values the field needs if it has any.
func (f *FormField) MinValues() int {
	if f.IsList() {
		return *f.MinItems
	}
	return 1
}

// Options returns the choices of a select, under either spelling.
func (f *FormField) Options() []FormOption {
	if f.Select != nil {
		return f.Select
	}
	return f.Selector
}

// FormOption is one choice of a select.
type FormOption struct {
	Source `json:"-"`

	Text  string `json:"text" required:"true" doc:"What people see, and write in a cluster's values."`
	Value *Node  `json:"value" required:"true" doc:"What the template gets."`
}

// FormEntry is a header or an input as whoever fills in the form meets it. Values are texts, so that no reader rounds a number.
type FormEntry struct {
	Header      string `json:"header,omitempty"`
	Key         string `json:"key,omitempty"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty" doc:"Markdown."`
	Span        int    `json:"span"`

	Control  string   `json:"control" enum:"header,string,number,boolean,object,password,choice,record"`
	Format   string   `json:"format,omitempty"`
	Choices  []string `json:"choices,omitempty"`
	Min      string   `json:"min,omitempty"`
	Max      string   `json:"max,omitempty"`
	MinItems *int     `json:"minItems,omitempty"`
	MaxItems *int     `json:"maxItems,omitempty" doc:"Only a list has it."`

	Required  bool        `json:"required,omitempty"`
	Immutable bool        `json:"immutable,omitempty"`
	Locked    bool        `json:"locked,omitempty" doc:"It is immutable, and has a stored value."`
	Stored    bool        `json:"stored,omitempty" doc:"It is a password, and {keep: true} stands for the stored one."`
	Value     []string    `json:"value,omitempty" doc:"The value in force, or its items; an object as YAML. Left out for a password."`
	Origin    ValueOrigin `json:"origin,omitempty"`

	StoredItems []int `json:"storedItems,omitempty" doc:"For a stored list of passwords, its items' IDs. The item {keep: true, id: N} stands for one."`

	Catalog     string        `json:"catalog,omitempty"`
	Autoselect  bool          `json:"autoselect,omitempty"`
	Held        []string      `json:"held,omitempty" doc:"The records that the stored cluster has in this field."`
	Offers      []RecordOffer `json:"offers,omitempty" doc:"The chosen records, then some that where and the search let through, the free ones first."`
	MoreToOffer bool          `json:"moreToOffer,omitempty"`
}

// RecordOffer is a record that a field may choose.
type RecordOffer struct {
	Name    string `json:"name"`
	Summary string `json:"summary" doc:"The values of its identifier fields."`
	Holder  string `json:"holder,omitempty" doc:"Who has it, if that keeps this cluster from taking it."`
}

// FieldMove tells where a field's value goes in another version.
type FieldMove struct {
	From   string            `json:"from" doc:"Its key before."`
	To     string            `json:"to" doc:"Its key after."`
	Values map[string]string `json:"values,omitempty" doc:"New values by old value. Any other stays as it is."`
}

// ValueOrigin tells who chose a value.
type ValueOrigin string

// Only what the user set is ever shown as theirs. Of the rest, a default or a
// profile's value is looked up afresh each time, and the others are remembered.
const (
	OriginUser       ValueOrigin = "user"
	OriginDefault    ValueOrigin = "default"
	OriginProfile    ValueOrigin = "profile"
	OriginMigration  ValueOrigin = "migration"
	OriginAutoselect ValueOrigin = "autoselect"
	// OriginPlaceholder stands for a stored password where there is no store.
	OriginPlaceholder ValueOrigin = "placeholder"
)

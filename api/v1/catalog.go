package v1

// CatalogDocument is a list of records that clusters choose from.
type CatalogDocument struct {
	Header
	Spec CatalogSpec `json:"spec" required:"true"`
}

// CatalogSpec is a schema and its records.
type CatalogSpec struct {
	Title   string      `json:"title,omitempty"`
	Use     string      `json:"use,omitempty" enum:"exclusive,shared" doc:"Whether a record serves one cluster, the default, or many."`
	Fields  []FormField `json:"fields,omitempty" doc:"The schema of a record."`
	Records []Record    `json:"records,omitempty" doc:"All records, in the order that autoselect takes them. Left out, the stored ones stay."`
}

// Record is one entry of a catalog.
type Record struct {
	Source `json:"-"`

	Name   string `json:"name" required:"true"`
	Values *Node  `json:"values,omitempty"`
}

// RecordFile is records to import.
type RecordFile struct {
	Name       string `json:"name" doc:"For errors. An extension of .csv, .tsv, .json, .yaml or .yml tells the format; otherwise the content does."`
	Content    []byte `json:"content"`
	NameColumn string `json:"nameColumn,omitempty" doc:"The column or field that names the records."`

	Encoding      string   `json:"encoding,omitempty" doc:"The file's encoding, such as windows-1252. By default it is UTF-8. A byte order mark takes precedence."`
	DecimalMark   string   `json:"decimalMark,omitempty" doc:"A point or a comma: the decimal mark of the numbers in CSV. The other one then separates thousands."`
	IgnoreColumns []string `json:"ignoreColumns,omitempty" doc:"The columns or fields to leave out. A column goes by its header, or by its number from 1."`
}

// Catalog is a stored catalog, with passwords masked.
type Catalog struct {
	CatalogDocument
	Status CatalogStatus `json:"status"`
}

// CatalogStatus tells who uses each record.
type CatalogStatus struct {
	Records  []RecordStatus `json:"records"`
	Archived []string       `json:"archived,omitempty" doc:"The records that can be restored."`
}

// RecordStatus is one record in short.
type RecordStatus struct {
	Name     string    `json:"name"`
	Summary  string    `json:"summary" doc:"The values of its identifier fields."`
	Holders  []string  `json:"holders,omitempty" doc:"The holdings, as text for people."`
	Holdings []Holding `json:"holdings,omitempty"`
}

// Holding is a cluster's hold on a record.
type Holding struct {
	Cluster string `json:"cluster"`
	Addon   string `json:"addon,omitempty" doc:"The add-on that has chosen the record."`
	State   string `json:"state,omitempty" enum:"forgotten,reserved,leaving" doc:"Left out while the cluster's release has the record."`
}

func (h Holding) String() string {
	if h.State == "" {
		return UnitName(h.Cluster, h.Addon)
	}
	return UnitName(h.Cluster, h.Addon) + " (" + h.State + ")"
}

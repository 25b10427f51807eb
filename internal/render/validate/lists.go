package validate

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"sync"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// listSchema is the part of a value's schema that leads to keyed lists: those
// that server-side apply treats as a map or a set. It is nil if there are none.
type listSchema struct {
	// Fields and Values describe a struct's fields and a map's values.
	Fields map[string]*listSchema `json:"fields"`
	Values *listSchema            `json:"values"`
	// Items describes a list's entries. A keyed list has Keys too, or is a Set.
	Items *listSchema `json:"items"`
	Keys  []listKey   `json:"keys"`
	Set   bool        `json:"set"`
	// Ref is the name of the type that this refers to, until the table is linked.
	Ref string `json:"ref"`
}

// listKey is one of the fields that together identify an entry.
type listKey struct {
	Name    string   `json:"name"`
	Default *v1.Node `json:"default"`
	// nullIsAbsent is true in custom resources, where the API server replaces null by the default.
	nullIsAbsent bool
}

// listsJSON is an extract of Kubernetes' schema for server-side apply, which
// is too slow to parse in every command. A test fails if it is stale.
//
//go:generate go test -run TestTheTableOfKeyedListsIsCurrent -update
//go:embed lists.json
var listsJSON []byte

// listTable holds the keyed lists of the built-in kinds.
type listTable struct {
	kinds map[schema.GroupVersionKind]*listSchema
	// anyKind has the lists of metadata, which every object has.
	anyKind *listSchema
}

// builtInLists reads the table on first use.
var builtInLists = sync.OnceValue(func() *listTable {
	var file struct {
		Metadata string                       `json:"metadata"`
		Kinds    map[string]map[string]string `json:"kinds"`
		Types    map[string]*listSchema       `json:"types"`
	}
	if err := json.Unmarshal(listsJSON, &file); err != nil {
		panic(fmt.Errorf("read the embedded lists.json: %w", err))
	}
	for _, s := range file.Types {
		s.link(file.Types)
	}
	table := &listTable{
		kinds:   map[schema.GroupVersionKind]*listSchema{},
		anyKind: &listSchema{Fields: map[string]*listSchema{"metadata": file.Types[file.Metadata]}},
	}
	for apiVersion, kinds := range file.Kinds {
		for kind, name := range kinds {
			table.kinds[schema.FromAPIVersionAndKind(apiVersion, kind)] = file.Types[name]
		}
	}
	return table
})

// link replaces references by the types that they name.
func (s *listSchema) link(types map[string]*listSchema) *listSchema {
	if s == nil {
		return nil
	}
	if s.Ref != "" {
		return types[s.Ref]
	}
	for name, field := range s.Fields {
		s.Fields[name] = field.link(types)
	}
	s.Values = s.Values.link(types)
	s.Items = s.Items.link(types)
	return s
}

// checkLists finds the duplicate keys of an object that has no CRD. Of an unknown kind, it checks the metadata.
func checkLists(root *v1.Node, kind schema.GroupVersionKind) v1.Problems {
	return listsOf(kind).duplicates(root)
}

func listsOf(kind schema.GroupVersionKind) *listSchema {
	table := builtInLists()
	return cmp.Or(table.kinds[kind], table.anyKind)
}

// customLists extracts the keyed lists from a CRD's schema. The root of a resource has metadata, whatever its schema
// says.
func customLists(s *structural.Structural, isRoot bool) *listSchema {
	if s == nil {
		return nil
	}
	lists := &listSchema{Fields: map[string]*listSchema{}, Items: customLists(s.Items, false)}
	for name, property := range s.Properties {
		if field := customLists(&property, false); field != nil {
			lists.Fields[name] = field
		}
	}
	if isRoot || s.XEmbeddedResource {
		lists.Fields["metadata"] = builtInLists().anyKind.Fields["metadata"]
	}
	if s.AdditionalProperties != nil {
		lists.Values = customLists(s.AdditionalProperties.Structural, false)
	}
	lists.Set = s.XListType != nil && *s.XListType == "set"
	for _, name := range s.XListMapKeys {
		key := listKey{Name: name, nullIsAbsent: true}
		if value := s.Items.Properties[name].Default.Object; value != nil {
			key.Default = tree.From(value, v1.Position{})
		}
		lists.Keys = append(lists.Keys, key)
	}
	if len(lists.Fields) == 0 && lists.Values == nil && lists.Items == nil && !lists.keyed() {
		return nil
	}
	return lists
}

func (s *listSchema) keyed() bool { return s.Set || len(s.Keys) > 0 }

package document_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/folder"
	"github.com/slipway-fleet/slipway/internal/model/document"
)

func TestAnEditorAgreesWithTheReader(t *testing.T) {
	text, _ := document.JSONSchema()
	written, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	compiler := jsonschema.NewCompiler()
	if err != nil || compiler.AddResource("slipway.json", written) != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("slipway.json")
	check := func(node *v1.Node) error {
		value, _ := jsonschema.UnmarshalJSON(bytes.NewReader(node.AppendJSON(nil)))
		return schema.Validate(value)
	}

	examples, problems := folder.Read([]string{"../../../examples/fleet", "../../cli/starter"}, nil)
	if problems != nil || len(examples) == 0 {
		t.Fatal(problems)
	}
	for _, node := range examples {
		if err := check(node); err != nil {
			t.Errorf("%s: %v", node.At, err)
		}
	}
	for old, wrong := range map[string]string{"values": "valeus", "version: 2": "version: two", ", version: 2": "", "Cluster": "Clutser"} {
		if nodes, _ := document.Parse("f.yaml", []byte(strings.Replace(clean, old, wrong, 1))); check(nodes[0]) == nil {
			t.Errorf("the schema accepts %q in place of %q", wrong, old)
		}
	}
}

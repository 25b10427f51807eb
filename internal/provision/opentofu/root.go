package opentofu

import (
	"cmp"
	"encoding/json"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// wrapper is the name of both the module block and the only output in the root module that Slipway writes.
const wrapper = "cluster"

// The files in a folder.
const (
	rootFile      = "main.tf.json"
	variablesFile = "variables.json"
	planFile      = "saved.tfplan"
	lockFile      = ".terraform.lock.hcl"
	// rescuedFile is where tofu writes a state that it could not send to the backend.
	rescuedFile = "errored.tfstate"
)

type object = map[string]any

// rootOf returns the files and the environment of a root module that calls the template's module. Only a root module
// sets the backend, so the template cannot change it. Values appear only in a JSON variables file, where no string is
// evaluated as an expression.
func rootOf(call *blueprint.Call, split []string) (files map[string][]byte, env []string) {
	module := object{"source": cmp.Or(call.Address, "./module")}
	declared := object{}
	values := call.Values.Without(call.Env...)
	if call.Version != "" {
		module["version"] = call.Version
	}
	for _, value := range values.Children() {
		sensitive := value.HoldsSecret() // OpenTofu then hides all that the module makes of it.
		declared[value.Key] = object{"sensitive": sensitive}
		module[value.Key] = "${var." + value.Key + "}"
		if sensitive && isSplit(split, value.Key) && !value.Secret {
			parts := &v1.Node{Kind: v1.ListNode}
			module[value.Key] = assemble(value, value.Key, parts)
			values = values.With(value.Key, parts)
		}
	}
	root := object{
		"terraform": object{"backend": object{"http": object{}}},
		"module":    object{wrapper: module},
		"output":    object{wrapper: object{"value": "${module." + wrapper + "}", "sensitive": true}},
	}
	if len(declared) > 0 {
		root["variable"] = declared
	}
	files = map[string][]byte{variablesFile: values.AppendJSON(nil), lockFile: nil}
	files[rootFile], _ = json.MarshalIndent(root, "", "  ") // It is maps of strings.
	for name, text := range call.Files {
		files["module/"+name] = []byte(text)
	}
	for _, name := range call.Env {
		value := call.Values.Get(name)
		if value.Scalar() {
			env = append(env, name+"="+value.Text)
		}
	}
	return files, env
}

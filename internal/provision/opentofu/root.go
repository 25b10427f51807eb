package opentofu

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// wrapper names the call of the template's module in the root that Slipway writes, and the one output of that.
const wrapper = "cluster"

// The files in a folder.
const (
	rootFile      = "main.tf.json"
	variablesFile = "variables.json"
	planFile      = "saved.tfplan"
	lockFile      = ".terraform.lock.hcl"
	// rescuedFile is where tofu puts a state that its backend does not take.
	rescuedFile = "errored.tfstate"
)

type object = map[string]any

// rootOf returns the files of a root module that calls the template's, and the environment for it. Being the root's, the backend is
// Slipway's whatever the module says. Values stand only in a file of JSON variables, in which no text is an expression.
func rootOf(call *blueprint.Call, split []string) (files map[string][]byte, env []string) {
	module, declared, values := object{"source": cmp.Or(call.Address, "./module")}, object{}, call.Values.Without(call.Env...)
	if call.Version != "" {
		module["version"] = call.Version
	}
	for _, value := range values.Children() {
		sensitive := value.HoldsSecret() // OpenTofu then hides all that the module makes of it.
		declared[value.Key], module[value.Key] = object{"sensitive": sensitive}, "${var."+value.Key+"}"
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
		if value := call.Values.Get(name); value.Scalar() {
			env = append(env, name+"="+value.Text)
		}
	}
	return files, env
}

// prepare makes the run's folder, once. Its providers are those of a lock file if one is given, else the cluster's, else the module's.
func (r *run) prepare(ctx context.Context, providers string) error {
	if r.folder != nil {
		return nil
	}
	return r.Step("fetch the module and its providers", func() (err error) {
		if r.folder, err = r.Tofu.newFolder(r.Cluster); err != nil {
			return err
		}
		files, env := rootOf(r.call, r.split)
		if providers == "" && r.stack.Module == digest(r.call.Module) {
			providers = r.stack.Providers
		}
		files[lockFile] = []byte(cmp.Or(providers, r.call.Files[lockFile]))
		if r.backend, err = r.serve(ctx); err != nil {
			return err
		}
		r.folder.env = slices.Concat(r.folder.env, env, r.backend.env)
		for _, name := range slices.Sorted(maps.Keys(files)) {
			err = errors.Join(err, r.folder.write(name, files[name]))
		}
		if err != nil {
			return err
		}
		return r.tofu(ctx, nil, "init", "-json", "-input=false")
	})
}

// tofu runs a command. What it prints goes to the task's log, unless there is a writer for it.
func (r *run) tofu(ctx context.Context, printed io.Writer, args ...string) error {
	return r.folder.run(ctx, printed, func(line string) { r.Log("", "%s", line) }, args...)
}

func (r *run) close() {
	if r.backend != nil {
		r.backend.close()
	}
	if r.folder != nil {
		r.folder.close()
	}
}

package opentofu

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// run is the state that the parts of one task, or one forecast, share.
type run struct {
	Driver
	*provision.Task
	call *blueprint.Call
	// bare is the blueprint without its hosts, and nil for a managed cluster.
	bare    *blueprint.Blueprint
	secrets []string
	// folder and backend are nil until tofu is first needed.
	folder  *folder
	backend *backend
	// kubeconfig is the output of this task's apply, if it has made one.
	kubeconfig string
	// split is as in the stack, for the root module of this run.
	split []string

	// mutex guards the stack and the machines while tofu runs.
	mutex sync.Mutex
	stack stack
}

// stack is stored in Machines.Engine, beside OpenTofu's state.
type stack struct {
	// Applied is the digest of the module call that was last applied completely. It is empty during an apply.
	Applied string `json:"applied,omitempty"`
	// Outputs describe the machines that the kubeadm driver may have used.
	Outputs blueprint.Outputs `json:"outputs,omitzero"`
	// Begun and Done are digests of the last approved plan whose apply has started, and has finished.
	Begun string `json:"begun,omitempty"`
	Done  string `json:"done,omitempty"`
	// Providers is the dependency lock file. The cluster keeps it until Module, the module's digest, changes.
	Module    string `json:"module,omitempty"`
	Providers string `json:"providers,omitempty"`
	// Secrets are the secret values of all calls that the state may still hold.
	Secrets []string `json:"secrets,omitempty"`
	// Lock is the state lock. Folder is the working directory of an apply that is not known to have ended.
	Lock   json.RawMessage `json:"lock,omitempty"`
	Folder string          `json:"folder,omitempty"`
	// Creating is what that apply creates, as in unsaved.Creates. It is nil if the first release of Slipway began the
	// apply.
	Creating map[string]string `json:"creating"`
	Unsaved  unsaved           `json:"unsaved,omitzero"`
	// Triggered holds the resources that replace_triggered_by has asked to replace, with their fingerprints.
	// A plan asks only once, so a stage that applies the trigger would lose the others.
	Triggered map[string]string `json:"triggered,omitempty"`
	// Split names the variables in which only the secret values are sensitive, rather than the whole variable.
	Split []string `json:"split,omitempty"`
}

// save calls change under the lock, and then stores the state. It is safe for concurrent use.
func (r *run) save(ctx context.Context, change func()) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	change()
	r.Machines.Engine, _ = json.Marshal(r.stack) // It was read from JSON.
	return r.Save(ctx, r.Machines)
}

// prepare creates the run's folder and runs tofu init, once. It uses the lock file in providers, or else the cluster's,
// or else the module's.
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
		if r.backend, err = serve(ctx, r); err != nil {
			return err
		}
		r.folder.env = slices.Concat(r.folder.env, env, r.backend.env)
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if err := r.folder.write(name, files[name]); err != nil {
				return err
			}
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

// digest identifies a value within one cluster's stack. It needs no key, since the stack is stored encrypted.
func digest(value any) string {
	text, _ := json.Marshal(value) // It was read from JSON.
	return revision.Key(nil).Digest(text)
}

// Package kubeadm builds clusters on machines that exist, with kubeadm over SSH.
//
// Every task starts by looking at the hosts, and each phase does only what it
// finds missing. So installing, changing, mending and resuming are one procedure.
package kubeadm

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/provision/image"
	"github.com/slipway-fleet/slipway/internal/provision/remote"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

//go:embed scripts/*.sh
var scripts embed.FS

// Driver implements provision.Driver.
type Driver struct {
	// Bundle is the folder of programs and images for closed networks, or "".
	Bundle string
	// Images are the agent's, which the relay comes from too.
	Images *image.Shelf
	// Agent returns the manifests that run the agent on a control plane that has some taints.
	Agent func(token v1.AgentToken, image, apiServer string, taints []string) ([]any, error)
}

type phase = func(*run, context.Context) error

func phasesOf(kind v1.TaskKind) []phase {
	switch kind {
	case v1.TaskCheck:
		return []phase{(*run).inspect}
	case v1.TaskDelete:
		return []phase{(*run).destroy}
	case v1.TaskRenew:
		return []phase{(*run).renewOnly}
	default:
		return []phase{
			(*run).checkHosts, (*run).renewExpired, (*run).claimHosts, (*run).removeLost, (*run).prepareAndFound,
			(*run).switchSandbox, (*run).upgrade, (*run).reconfigure, (*run).revive, (*run).startAgent, (*run).joinNodes,
			(*run).labelNodes, (*run).removeNodes, (*run).renewCertificates, (*run).conclude,
		}
	}
}

// Run implements provision.Driver.
func (d Driver) Run(ctx context.Context, task *provision.Task) error {
	return d.work(ctx, task, phasesOf(task.Kind)...)
}

// Remove takes hosts out of a cluster before their machines go, and changes nothing else. Those that are gone already are not called.
func (d Driver) Remove(ctx context.Context, task *provision.Task, leaving, gone []string) error {
	return d.work(ctx, task, func(r *run, ctx context.Context) error { return r.vacate(ctx, leaving, gone) })
}

func (d Driver) begin(task *provision.Task) (*run, error) {
	r := &run{Driver: d, Task: task, built: task.Machines.Built, state: state{Nodes: map[string]node{}}}
	if err := errors.Join(provision.Recall(task.Revision.Blueprint, &r.want), provision.Recall(task.Machines.Private, &r.state)); err != nil {
		return nil, err
	}
	task.Hide(append(slices.Clone(r.want.Secrets), r.state.AgentToken)...)
	return r, nil
}

func (d Driver) work(ctx context.Context, task *provision.Task, phases ...phase) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	r, err := d.begin(task)
	if err != nil {
		return err
	}
	r.gather()
	for _, phase := range phases {
		if err := phase(r, ctx); err != nil {
			return err
		}
	}
	return nil
}

// state is what the driver remembers between tasks.
type state struct {
	// Nodes holds each host that has been claimed and not given up.
	Nodes    map[string]node   `json:"nodes"`
	HostKeys map[string]string `json:"hostKeys,omitempty"`
	// Founding is what the first control plane is being started with.
	Founding *blueprint.Blueprint `json:"founding,omitempty"`
	// Sandbox is the pause image that the hosts are set to.
	Sandbox string `json:"sandbox,omitempty"`
	// StandardCNI tells that containerd looks for CNI plugins in the standard folder, also where its package names another.
	StandardCNI bool `json:"standardCNI,omitempty"`
	// Published and Agent are digests of the settings and the manifests that the cluster was last given.
	Published  string `json:"published,omitempty"`
	Agent      string `json:"agent,omitempty"`
	AgentToken string `json:"agentToken,omitempty"`
}

// node is a host as it was last set up.
type node struct {
	blueprint.Host
	Name    string `json:"name"`
	Address string `json:"address"`
	// Known tells that the cluster may have a Node or an etcd member for it.
	Known bool `json:"known,omitempty"`
	// Cordoned tells that its removal has begun, which is undone if it stays after all.
	Cordoned bool `json:"cordoned,omitempty"`
}

// run is one task under way.
type run struct {
	Driver
	*provision.Task
	// want is what is released. built is nil until a control plane runs.
	want, built *blueprint.Blueprint
	// hosts are those of want, then those that are leaving.
	hosts []*host

	mutex sync.Mutex
	state state
}

// host is one machine during a task.
type host struct {
	// node is what it should be.
	node
	// gone tells that its machine is known to be no more.
	leaving, gone bool
	// remote is nil if it is skipped or cannot be reached.
	remote *remote.Host
	facts  facts
	// skew is how far its clock was off the server's when it told the facts.
	skew time.Duration
	// member tells that it has joined the cluster.
	member bool
	// renewed tells that this task has renewed its control plane's certificates.
	renewed bool
}

func (h *host) String() string { return h.Host.Host }

// save changes what is remembered, and stores it.
func (r *run) save(ctx context.Context, change func()) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	change()
	r.Machines.Built = r.built
	r.Machines.Private, _ = json.Marshal(r.state) // It was read from JSON.
	return r.Save(ctx, r.Machines)
}

// pick returns the hosts that can be reached, and that meet all of some conditions.
func (r *run) pick(conditions ...func(*host) bool) []*host {
	return slices.DeleteFunc(slices.Clone(r.hosts), func(h *host) bool {
		return h.remote == nil || slices.ContainsFunc(conditions, func(meets func(*host) bool) bool { return !meets(h) })
	})
}

func staying(h *host) bool      { return !h.leaving }
func member(h *host) bool       { return h.member }
func controlPlane(h *host) bool { return h.Role == blueprint.ControlPlane }

func not(condition func(*host) bool) func(*host) bool {
	return func(h *host) bool { return !condition(h) }
}

// leader returns the control plane that calls the API: one that stays, if there is one.
func (r *run) leader() *host { return r.pick(member, controlPlane)[0] }

// script runs a script on a host.
func (r *run) script(ctx context.Context, h *host, name string, values remote.Values) (remote.Values, error) {
	return r.feed(ctx, h, name, values, nil)
}

// do is script for one that answers nothing.
func (r *run) do(ctx context.Context, h *host, name string, values remote.Values) error {
	_, err := r.script(ctx, h, name, values)
	return err
}

// feed is script with a payload. Every script gets the values that the library needs.
func (r *run) feed(ctx context.Context, h *host, name string, values remote.Values, payload io.Reader) (remote.Values, error) {
	library, _ := scripts.ReadFile("scripts/library.sh") // It is embedded.
	text, err := scripts.ReadFile("scripts/" + name + ".sh")
	if err != nil {
		return nil, err
	}
	all := remote.Values{"server": "https://" + apiAddress(h.Address), "etcd-dir": r.want.Cluster.Etcd.Local.DataDir, "node": h.Name, "version": r.want.Version}
	maps.Copy(all, values)
	return h.remote.Run(ctx, string(library)+string(text), all, payload)
}

// together works on hosts at the same time. One's failure stops no other, so all are reported.
func together(hosts []*host, work func(*host) error) error {
	const atOnce = 16
	var workers errgroup.Group
	workers.SetLimit(atOnce)
	errs := make([]error, len(hosts))
	for i, h := range hosts {
		workers.Go(func() error {
			errs[i] = work(h)
			return nil
		})
	}
	_ = workers.Wait() // Each has its own error.
	return errors.Join(errs...)
}

// inTurn makes a step for each of some hosts, one after the other.
func (r *run) inTurn(action string, hosts []*host, work func(*host) error) (err error) {
	for i := 0; i < len(hosts) && err == nil; i++ {
		err = r.Step(fmt.Sprintf(action, hosts[i]), func() error { return work(hosts[i]) })
	}
	return err
}

// nodes returns the cluster's Nodes by name, and whether it has the agent.
func (r *run) nodes(ctx context.Context) (nodes map[string]*corev1.Node, agent bool, err error) {
	answers, err := r.script(ctx, r.leader(), "nodes", nil)
	var list corev1.NodeList
	if err == nil {
		err = json.Unmarshal([]byte(answers["nodes"]), &list)
	}
	nodes = map[string]*corev1.Node{}
	for i, n := range list.Items {
		nodes[n.Name] = &list.Items[i]
	}
	if err != nil {
		err = fmt.Errorf("list the nodes from %s: %w", r.leader(), err)
	}
	return nodes, answers["agent"] != "", err
}

// lines joins texts so that a shell's read sees each.
func lines(texts ...string) string {
	var joined strings.Builder
	for _, text := range texts {
		joined.WriteString(text + "\n")
	}
	return joined.String()
}

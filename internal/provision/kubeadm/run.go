package kubeadm

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/provision/remote"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// run is the state that the phases of one task share: the hosts, the connections to them, and what is stored.
type run struct {
	Driver
	*provision.Task
	want desired
	// built is nil until a control plane runs.
	built *blueprint.Blueprint
	// hosts are those of want, then those that are leaving.
	hosts []*host

	mutex sync.Mutex
	state state
}

// state is stored in Machines.Private between tasks.
type state struct {
	// Nodes holds each host that has been claimed and not released, by its SSH address.
	Nodes    map[string]node   `json:"nodes"`
	HostKeys map[string]string `json:"hostKeys,omitempty"`
	// Founding is the blueprint of a kubeadm init that has started and is not yet known to have finished.
	Founding *blueprint.Blueprint `json:"founding,omitempty"`
	// Sandbox is the pause image that the hosts are set to.
	Sandbox string `json:"sandbox,omitempty"`
	// StandardCNI is true if containerd looks for CNI plugins in the standard folder, even where its package sets
	// another.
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
	// Known is true if the cluster may have a Node or an etcd member for the host.
	Known bool `json:"known,omitempty"`
	// Cordoned is true once the host's removal has begun. It is uncordoned if it stays after all.
	Cordoned bool `json:"cordoned,omitempty"`
}

// save calls change under the lock, and then stores the state. It is safe for concurrent use.
func (r *run) save(ctx context.Context, change func()) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	change()
	r.Machines.Built = r.built
	r.Machines.Private, _ = json.Marshal(r.state) // It was read from JSON.
	return r.Save(ctx, r.Machines)
}

// pick returns the connected hosts that meet all conditions.
func (r *run) pick(conditions ...func(*host) bool) []*host {
	return filter(filter(r.hosts, connected), conditions...)
}

// leader returns the control plane that runs kubectl, preferably one that stays. At least one must be connected.
func (r *run) leader() *host { return r.pick(member, controlPlane)[0] }

// script runs scripts/NAME.sh on a host, and returns its outputs.
func (r *run) script(ctx context.Context, h *host, name string, values remote.Values) (remote.Values, error) {
	return r.scriptWithPayload(ctx, h, name, values, nil)
}

// do is script for a script without outputs.
func (r *run) do(ctx context.Context, h *host, name string, values remote.Values) error {
	_, err := r.script(ctx, h, name, values)
	return err
}

// scriptWithPayload is script with a payload. Every script gets the values that the library needs.
func (r *run) scriptWithPayload(
	ctx context.Context, h *host, name string, values remote.Values, payload io.Reader,
) (remote.Values, error) {
	library, _ := scripts.ReadFile("scripts/library.sh") // It is embedded.
	text, err := scripts.ReadFile("scripts/" + name + ".sh")
	if err != nil {
		return nil, err
	}
	all := remote.Values{
		"server":   "https://" + apiAddress(h.Address),
		"etcd-dir": r.want.Cluster.Etcd.Local.DataDir,
		"node":     h.Name,
		"version":  r.want.Version,
	}
	maps.Copy(all, values)
	return h.remote.Run(ctx, string(library)+string(text), all, payload)
}

// sequentially runs one step for each host, in order, until one fails. action is the step's name, with %s for the host.
func (r *run) sequentially(action string, hosts []*host, work func(*host) error) error {
	for _, h := range hosts {
		if err := r.Step(fmt.Sprintf(action, h), func() error { return work(h) }); err != nil {
			return err
		}
	}
	return nil
}

// withQuorumCheck is sequentially for work that stops a host's etcd. It checks the quorum before each host.
func (r *run) withQuorumCheck(ctx context.Context, action string, hosts []*host, work func(*host) error) error {
	return r.sequentially(action, hosts, func(h *host) error {
		if err := r.checkQuorum(ctx, h); err != nil {
			return err
		}
		return work(h)
	})
}

// checkQuorum fails if stopping a control plane's etcd would lose the quorum, because another member is down.
func (r *run) checkQuorum(ctx context.Context, h *host) error {
	if !controlPlane(h) {
		return nil
	}
	err := concurrently(r.pick(member, controlPlane,
		func(other *host) bool { return other != h }), func(other *host) error {
		if err := r.do(ctx, other, "settle", nil); err != nil {
			return err
		}
		return r.probe(ctx, other)
	})
	if err != nil {
		return err
	}
	var members, up int
	var down *host
	for _, other := range r.hosts {
		if !controlPlane(other) || !r.state.Nodes[other.Host.Host].Known {
			continue
		}
		members++
		if !other.facts.has("etcd") {
			down = other
		} else if other != h {
			up++
		}
	}
	if h.facts.has("etcd") && down != nil && up <= members/2 {
		return fmt.Errorf("etcd would lose its majority, as it does not run on %s; bring that back, or take it out of the cluster", down)
	}
	return nil
}

// nodes returns the cluster's Nodes by name, and whether it has the agent.
func (r *run) nodes(ctx context.Context) (nodes map[string]*corev1.Node, agent bool, err error) {
	answers, err := r.script(ctx, r.leader(), "nodes", nil)
	if err != nil {
		return nil, false, fmt.Errorf("list the nodes from %s: %w", r.leader(), err)
	}
	var list corev1.NodeList
	if err := json.Unmarshal([]byte(answers["nodes"]), &list); err != nil {
		return nil, false, fmt.Errorf("list the nodes from %s: %w", r.leader(), err)
	}
	nodes = map[string]*corev1.Node{}
	for i, n := range list.Items {
		nodes[n.Name] = &list.Items[i]
	}
	return nodes, answers["agent"] != "", nil
}

// drain evicts a node's pods. For a host that is leaving, it also waits for the volumes to detach.
func (r *run) drain(ctx context.Context, h *host) error {
	const maxWait = 12 * time.Minute // For each of the two waits, so that both fit in a script's timeout.
	timeouts := r.want.Patience[h.Role]
	seconds := func(d time.Duration) string { return fmt.Sprint(int(min(cmp.Or(d, maxWait), maxWait).Seconds())) }
	values := remote.Values{"node": h.Name, "drain": seconds(timeouts.Drain)}
	if h.leaving {
		values["detach"] = seconds(timeouts.Detach)
	}
	return r.do(ctx, r.leader(), "drain", values)
}

func isReady(n *corev1.Node) bool {
	return n != nil && slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// lines ends each text with a newline, so that a shell's read sees the last one too.
func lines(texts ...string) string {
	var joined strings.Builder
	for _, text := range texts {
		joined.WriteString(text + "\n")
	}
	return joined.String()
}

package kubeadm

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-fleet/slipway/internal/provision/remote"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// host is one machine during a task.
type host struct {
	// node is its desired state.
	node
	// gone is true if the task must not connect to it, usually because its machine no longer exists.
	leaving, gone bool
	// remote is nil if it is skipped or cannot be reached.
	remote *remote.Host
	facts  facts
	// skew is how far its clock was from the server's at the last probe.
	skew time.Duration
	// member is true if it has joined the cluster.
	member bool
	// renewed is true if this task has renewed its control plane's certificates.
	renewed bool
}

func (h *host) String() string { return h.Host.Host }

// is reports whether name is the host's SSH address or its node's name.
func (h *host) is(name string) bool { return name == h.Host.Host || name == h.Name && name != "" }

// facts are what scripts/probe.sh reports about a host.
type facts remote.Values

func (f facts) has(name string) bool { return f[name] != "" }

func (f facts) lists(name, item string) bool { return slices.Contains(strings.Fields(f[name]), item) }

// arch returns the host's architecture as Go and Kubernetes name it.
func (f facts) arch() string {
	return cmp.Or(map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[f["arch"]], f["arch"])
}

// filter returns a new slice of the hosts that meet all conditions.
func filter(hosts []*host, conditions ...func(*host) bool) []*host {
	hosts = slices.Clone(hosts)
	for _, condition := range conditions {
		hosts = slices.DeleteFunc(hosts, not(condition))
	}
	return hosts
}

func connected(h *host) bool { return h.remote != nil }

func staying(h *host) bool { return !h.leaving }

func member(h *host) bool { return h.member }

func controlPlane(h *host) bool { return h.Role == blueprint.ControlPlane }

func not(condition func(*host) bool) func(*host) bool {
	return func(h *host) bool { return !condition(h) }
}

// concurrently calls work for the hosts concurrently. A failure does not stop the other hosts, and all errors are
// returned.
func concurrently(hosts []*host, work func(*host) error) error {
	const maxConcurrent = 16
	var workers errgroup.Group
	workers.SetLimit(maxConcurrent)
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

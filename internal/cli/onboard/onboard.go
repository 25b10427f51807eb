// Package onboard imports existing clusters into a fleet, by their kubeconfig. It runs on the user's machine, so the
// server never sees that file's credentials.
package onboard

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/agent"
	"github.com/slipway-fleet/slipway/internal/provision/attach"
)

// maxConcurrent bounds how many API servers are worked on at a time, since each may run a credential plugin.
const maxConcurrent = 32

// Import holds the settings of one import.
type Import struct {
	Server *client.Client
	// Template and Labels are for clusters that are not declared yet. No template means the empty one, and no version
	// the newest.
	Template v1.TemplateRef
	Labels   map[string]string
	// Agent describes the agent to install. Its token is set for each cluster.
	Agent agent.Install
	// Timeout bounds the work on one context.
	Timeout time.Duration
	// DryRun writes nothing, to the server or to a cluster.
	DryRun bool
}

// Outcome is the result for one context.
type Outcome struct {
	Context, Cluster string
	// Registered is true if the cluster is new to the server.
	Registered bool
	// AgentURL is where the agent calls, if it has just been installed.
	AgentURL string
	// PodProblem says why that agent's pod does not run, if that is known. It completes the sentence "its pod ...".
	PodProblem string
	// Skipped says why nothing had to be done.
	Skipped string
	Err     error
}

// Run imports the contexts concurrently. It calls report as each ends, never concurrently, and returns the outcomes in
// the contexts' order.
func (i Import) Run(ctx context.Context, contexts []*Context, report func(Outcome)) ([]Outcome, error) {
	fleet, err := newRegistry(ctx, i)
	if err != nil {
		return nil, err
	}
	// The contexts of one API server run in order, so that the first always names the cluster.
	byServer := map[string][]int{}
	for at, c := range contexts {
		byServer[c.server()] = append(byServer[c.server()], at)
	}
	var (
		outcomes  = make([]Outcome, len(contexts))
		reporting sync.Mutex
		workers   errgroup.Group
	)
	workers.SetLimit(maxConcurrent)
	for _, indexes := range byServer {
		workers.Go(func() error {
			for _, at := range indexes {
				outcomes[at] = i.one(ctx, fleet, contexts[at])
				reporting.Lock()
				report(outcomes[at])
				reporting.Unlock()
			}
			return nil
		})
	}
	_ = workers.Wait() // Each outcome has its own error.
	return outcomes, nil
}

func (i Import) one(ctx context.Context, fleet *registry, c *Context) Outcome {
	ctx, cancel := context.WithTimeout(ctx, i.Timeout)
	defer cancel()
	outcome := Outcome{Context: c.Name}
	outcome.Err = i.importContext(ctx, fleet, c, &outcome)
	if outcome.Err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		outcome.Err = fmt.Errorf("not done after %s, which --timeout sets: %w", i.Timeout, outcome.Err)
	}
	return outcome
}

// importContext registers a context's cluster and installs its agent, as far as either is needed.
func (i Import) importContext(ctx context.Context, fleet *registry, c *Context, outcome *Outcome) error {
	found, err := observe(ctx, c)
	if err != nil {
		return err
	}
	entry, isNew, err := fleet.findOrDeclare(ctx, c, found)
	if err != nil {
		return err
	}
	outcome.Cluster = entry.name
	outcome.Registered = isNew
	entry.busy.Lock()
	defer entry.busy.Unlock()
	outcome.Skipped = entry.skipReason(found)
	if outcome.Skipped != "" {
		return nil
	}
	if !i.DryRun {
		if err := i.install(ctx, entry, found, outcome); err != nil {
			return fmt.Errorf("install the agent of cluster %s: %w", entry.name, err)
		}
	}
	entry.importedAs = c.Name
	return nil
}

// observation is what was read from a Kubernetes cluster.
type observation struct {
	installer  *attach.Installer
	clusterUID string
	// token is the token of the agent that is installed there, if any.
	token string
}

// observe reads a cluster's identity and agent. That also proves that the context may read Secrets, before anything is
// registered for it.
func observe(ctx context.Context, c *Context) (found observation, err error) {
	if c.broken != nil {
		return found, c.broken
	}
	if found.installer, err = attach.NewInstaller(c.config); err != nil {
		return found, err
	}
	if found.clusterUID, err = found.installer.Kube.ClusterUID(ctx); err != nil {
		return found, fmt.Errorf("reach it as an admin: %w", err)
	}
	if found.token, err = agent.InstalledToken(ctx, found.installer.Kube); err != nil {
		return found, fmt.Errorf("reach it as an admin: %w", err)
	}
	return found, nil
}

// install installs the agent. Creating its token binds the cluster's UID, so it is recognized even if the agent never
// calls.
// It succeeds once the agent has a pod, or has called.
func (i Import) install(ctx context.Context, e *entry, found observation, outcome *Outcome) error {
	token, err := i.Server.Clusters().CreateAgentToken(ctx, e.name,
		v1.AgentTokenRequest{ClusterUID: found.clusterUID, Current: found.token})
	if err != nil {
		return fmt.Errorf("make its token: %w", err)
	}
	i.Agent.AgentToken = *token
	i.Agent.PlainHTTP = strings.HasPrefix(token.URL, "http://")
	manifests, err := i.Agent.Manifests()
	if err != nil {
		return err
	}
	deployment, err := found.installer.Apply(ctx, manifests)
	if err != nil {
		return err
	}
	status, err := deployment.AwaitPod(ctx, func(ctx context.Context) bool { return i.hasCalled(ctx, e) })
	if err != nil {
		return err
	}
	outcome.AgentURL = token.URL
	outcome.PodProblem = status.Problem
	return nil
}

// hasCalled reports whether a cluster's agent has called since the import began.
func (i Import) hasCalled(ctx context.Context, e *entry) bool {
	cluster, err := i.Server.Clusters().Get(ctx, e.name)
	if err != nil || cluster.Status.LastSeen == nil {
		return false // The pod can still show that the agent is installed.
	}
	return e.status.LastSeen == nil || cluster.Status.LastSeen.After(*e.status.LastSeen)
}

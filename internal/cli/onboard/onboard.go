// Package onboard brings clusters that exist into a fleet, by their kubeconfig. It runs
// on the user's machine, so the server never sees that file's credentials.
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

// mostAtOnce bounds the servers that are worked on at a time, each of which may run a credential plugin.
const mostAtOnce = 32

// Import is what is done for each context.
type Import struct {
	Server *client.Client
	// Template and Labels are for the clusters that are not declared yet. With no template they get an empty one, and with no version the newest.
	Template v1.TemplateRef
	Labels   map[string]string
	// Agent lacks its token.
	Agent agent.Install
	// Timeout bounds the work on one context.
	Timeout time.Duration
	// DryRun writes nothing, to the server or to a cluster.
	DryRun bool
}

// Outcome is what has become of one context.
type Outcome struct {
	Context, Cluster string
	// Registered tells that the cluster is new to the server.
	Registered bool
	// AgentURL is where the agent calls, if it has just been installed.
	AgentURL string
	// PodProblem is what is already known to keep that agent from running. It continues "its pod".
	PodProblem string
	// Skipped says why nothing had to be done.
	Skipped string
	Err     error
}

// Run imports the contexts side by side, and tells of each as it ends, one at a time. The outcomes are in the contexts' order.
func (i Import) Run(ctx context.Context, contexts []*Context, tell func(Outcome)) ([]Outcome, error) {
	fleet, err := newRegister(ctx, i)
	if err != nil {
		return nil, err
	}
	// The contexts of one server take turns, so that it is always the first that names the cluster.
	byServer := map[string][]int{}
	for at, c := range contexts {
		byServer[c.server()] = append(byServer[c.server()], at)
	}
	var (
		outcomes = make([]Outcome, len(contexts))
		telling  sync.Mutex
		workers  errgroup.Group
	)
	workers.SetLimit(mostAtOnce)
	for _, turns := range byServer {
		workers.Go(func() error {
			for _, at := range turns {
				outcomes[at] = i.one(ctx, fleet, contexts[at])
				telling.Lock()
				tell(outcomes[at])
				telling.Unlock()
			}
			return nil
		})
	}
	_ = workers.Wait() // Each outcome has its own error.
	return outcomes, nil
}

func (i Import) one(ctx context.Context, fleet *register, c *Context) Outcome {
	ctx, cancel := context.WithTimeout(ctx, i.Timeout)
	defer cancel()
	outcome := Outcome{Context: c.Name}
	if outcome.Err = i.enrol(ctx, fleet, c, &outcome); outcome.Err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		outcome.Err = fmt.Errorf("not done after %s, which --timeout sets: %w", i.Timeout, outcome.Err)
	}
	return outcome
}

func (i Import) enrol(ctx context.Context, fleet *register, c *Context, outcome *Outcome) error {
	found, err := visit(ctx, c)
	if err != nil {
		return err
	}
	entry, isNew, err := fleet.enter(ctx, c, found)
	if err != nil {
		return err
	}
	outcome.Cluster, outcome.Registered = entry.name, isNew
	entry.turn.Lock()
	defer entry.turn.Unlock()
	if outcome.Skipped = entry.needsNothing(found); outcome.Skipped != "" {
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

// sighting is what a look at a Kubernetes cluster has shown.
type sighting struct {
	installer *attach.Installer
	site      string
	// token is that of the agent which is installed there, if one is.
	token string
}

// visit also shows that the context may read Secrets, before anything is registered for one that could not install the agent.
func visit(ctx context.Context, c *Context) (found sighting, err error) {
	if c.broken != nil {
		return found, c.broken
	}
	if found.installer, err = attach.NewInstaller(c.config); err != nil {
		return found, err
	}
	if found.site, err = found.installer.Kube.Site(ctx); err == nil {
		found.token, err = agent.InstalledToken(ctx, found.installer.Kube)
	}
	if err != nil {
		return found, fmt.Errorf("reach it as an admin: %w", err)
	}
	return found, nil
}

// install binds the cluster with its token, so that it is known again even if its agent never gets to call.
// It succeeds once the agent has a pod, or has called.
func (i Import) install(ctx context.Context, e *entry, found sighting, outcome *Outcome) error {
	token, err := i.Server.Clusters().CreateAgentToken(ctx, e.name, v1.AgentTokenRequest{ClusterUID: found.site, Current: found.token})
	if err != nil {
		return fmt.Errorf("make its token: %w", err)
	}
	i.Agent.AgentToken, i.Agent.PlainHTTP = *token, strings.HasPrefix(token.URL, "http://")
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
	outcome.AgentURL, outcome.PodProblem = token.URL, status.Problem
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

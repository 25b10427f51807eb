// Package attach installs the agent in a cluster by its kubeconfig: one that an engine has made, or one that is imported.
package attach

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
)

// Agent is what is installed.
type Agent struct {
	// Image is where nodes pull it from.
	Image string
	// Manifests returns its objects. With the address of an API server, it runs on its node's network.
	Manifests func(token v1.AgentToken, image, apiServer string) ([]any, error)
}

// Available refuses a server that has no image to name.
func (a Agent) Available() error {
	if a.Image == "" {
		return errors.New("its nodes must pull the agent's image; push the one that make image builds, and start the server with --agent-image-name")
	}
	return nil
}

// Cluster is one that is reached by its kubeconfig.
type Cluster struct {
	Agent
	task       *provision.Task
	installer  *Installer
	kubeconfig string
	apiServer  string
	// deployment is set by Install.
	deployment *Deployment
}

// Connect makes no call. Bare tells that the cluster may have no network plugin until the agent has installed one.
func (a Agent) Connect(task *provision.Task, kubeconfig string, bare bool) (*Cluster, error) {
	config, err := read(task, kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("read the cluster's kubeconfig: %w", err)
	}
	c := &Cluster{Agent: a, task: task, kubeconfig: kubeconfig}
	if server, err := url.Parse(config.Host); bare && err == nil {
		c.apiServer = net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443"))
	}
	c.installer, err = NewInstaller(config)
	return c, err
}

// read takes only a kubeconfig that is whole in itself: any other would have the server run programs, or send its files.
func read(task *provision.Task, kubeconfig string) (*rest.Config, error) {
	config, err := clientcmd.Load([]byte(kubeconfig))
	if err != nil {
		return nil, errors.New("it is no kubeconfig") // The decoder's own error may quote it.
	}
	for name, user := range config.AuthInfos {
		task.Hide(user.Token, user.Password)
		if user.Exec != nil || user.AuthProvider != nil || user.TokenFile+user.ClientCertificate+user.ClientKey != "" {
			return nil, fmt.Errorf("user %q needs a program or a file; give it a token, or client-certificate-data", name)
		}
	}
	for name, cluster := range config.Clusters {
		if cluster.CertificateAuthority != "" {
			return nil, fmt.Errorf("cluster %q needs a file; give it certificate-authority-data", name)
		}
	}
	return clientcmd.NewDefaultClientConfig(*config, nil).ClientConfig()
}

// state is what is remembered between tasks.
type state struct {
	AgentToken string `json:"agentToken,omitempty"`
}

// Install installs the agent, or brings it up to this server's.
func (c *Cluster) Install(ctx context.Context) error {
	var known state
	if err := cmp.Or(c.Available(), provision.Recall(c.task.Machines.Private, &known)); err != nil {
		return err
	}
	site, err := c.installer.Kube.Site(ctx)
	if err != nil {
		return err
	}
	token, err := c.task.AgentToken(ctx, known.AgentToken, site)
	if err != nil {
		return err
	}
	c.task.Hide(token.Token)
	c.task.Machines.Private, _ = json.Marshal(state{token.Token}) // It is a string.
	if err := c.remember(ctx); err != nil {
		return err
	}
	manifests, err := c.Manifests(*token, c.Image, c.apiServer)
	if err != nil {
		return err
	}
	c.deployment, err = c.installer.Apply(ctx, manifests)
	return err
}

// podTimeout is how long AwaitPod waits.
const podTimeout = 2 * time.Minute

// AwaitPod waits until the agent that Install has installed has a pod. A pod that cannot run yet is only a warning.
func (c *Cluster) AwaitPod(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, podTimeout)
	defer cancel()
	status, err := c.deployment.AwaitPod(ctx, nil)
	if err != nil {
		return err
	}
	if status.Problem != "" {
		c.task.Log("", "warning: the agent's pod %s", status.Problem)
	}
	return nil
}

// PodStatus looks once at the agent that Install has installed.
func (c *Cluster) PodStatus(ctx context.Context) (PodStatus, error) {
	return c.deployment.PodStatus(ctx)
}

// Inspect notes a finding if some of the agent is missing.
func (c *Cluster) Inspect(ctx context.Context) error {
	manifests, err := c.Manifests(v1.AgentToken{}, c.Image, c.apiServer)
	if err != nil {
		return err
	}
	finding, err := c.installer.inspect(ctx, manifests)
	if err != nil {
		return err
	}
	if finding != "" {
		c.task.Findings = append(c.task.Findings, finding)
	}
	return c.remember(ctx)
}

// remember stores the kubeconfig that has just worked, as providers replace theirs.
func (c *Cluster) remember(ctx context.Context) error {
	c.task.Machines.Kubeconfig = c.kubeconfig
	return c.task.Save(ctx, c.task.Machines)
}

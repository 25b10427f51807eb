// Package attach uses a kubeconfig to install the agent in a cluster that a driver has created or a user imports.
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

// Agent describes the agent to install.
type Agent struct {
	// Image is the reference that nodes pull.
	Image string
	// Manifests returns the agent's objects. If apiServer is set, the pod uses the host network and that address.
	Manifests func(token v1.AgentToken, image, apiServer string) ([]any, error)
}

// Available returns an error if the server was started without an image reference for the agent.
func (a Agent) Available() error {
	if a.Image == "" {
		return errors.New("its nodes must pull the agent's image; push the one that make image builds, and start the server with --agent-image-name")
	}
	return nil
}

// Cluster installs and inspects the agent of one cluster, for one task.
type Cluster struct {
	Agent
	task       *provision.Task
	installer  *Installer
	kubeconfig string
	apiServer  string
	// deployment is set by Install.
	deployment *Deployment
}

// Connect creates the clients, and sends no request. Set bare if the cluster may have no network plugin until the agent
// installs one.
func (a Agent) Connect(task *provision.Task, kubeconfig string, bare bool) (*Cluster, error) {
	config, err := read(task, kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("read the cluster's kubeconfig: %w", err)
	}
	c := &Cluster{Agent: a, task: task, kubeconfig: kubeconfig}
	server, err := url.Parse(config.Host)
	if bare && err == nil {
		c.apiServer = net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443"))
	}
	c.installer, err = NewInstaller(config)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// read accepts only a self-contained kubeconfig. Any other could make the server run programs or send its own files.
func read(task *provision.Task, kubeconfig string) (*rest.Config, error) {
	config, err := clientcmd.Load([]byte(kubeconfig))
	if err != nil {
		return nil, errors.New("it is no kubeconfig") // The decoder's own error may quote it.
	}
	for name, user := range config.AuthInfos {
		task.Hide(user.Token, user.Password)
		if user.Exec != nil || user.AuthProvider != nil || user.TokenFile+user.ClientCertificate+user.ClientKey != "" {
			return nil, fmt.Errorf("user %q needs a program or a file; give it a token, or client-certificate-data",
				name)
		}
	}
	for name, cluster := range config.Clusters {
		if cluster.CertificateAuthority != "" {
			return nil, fmt.Errorf("cluster %q needs a file; give it certificate-authority-data", name)
		}
	}
	return clientcmd.NewDefaultClientConfig(*config, nil).ClientConfig()
}

// state is stored in Machines.Private between tasks.
type state struct {
	AgentToken string `json:"agentToken,omitempty"`
}

// Install installs the agent, or upgrades it to this server's version.
func (c *Cluster) Install(ctx context.Context) error {
	if err := c.Available(); err != nil {
		return err
	}
	var known state
	if err := provision.Recall(c.task.Machines.Private, &known); err != nil {
		return err
	}
	clusterUID, err := c.installer.Kube.ClusterUID(ctx)
	if err != nil {
		return err
	}
	token, err := c.task.AgentToken(ctx, known.AgentToken, clusterUID)
	if err != nil {
		return err
	}
	c.task.Hide(token.Token)
	c.task.Machines.Private, _ = json.Marshal(state{token.Token}) // A string always marshals.
	if err := c.saveKubeconfig(ctx); err != nil {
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

// AwaitPod waits until the agent has a pod. It must follow Install. A pod that cannot run yet is only logged as a
// warning.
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

// PodStatus returns the status of the agent's pod without waiting. It must follow Install.
func (c *Cluster) PodStatus(ctx context.Context) (PodStatus, error) {
	return c.deployment.PodStatus(ctx)
}

// Inspect adds a finding to the task if any of the agent's objects is missing.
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
	return c.saveKubeconfig(ctx)
}

// saveKubeconfig stores the kubeconfig that has just worked, because providers rotate kubeconfigs.
func (c *Cluster) saveKubeconfig(ctx context.Context) error {
	c.task.Machines.Kubeconfig = c.kubeconfig
	return c.task.Save(ctx, c.task.Machines)
}

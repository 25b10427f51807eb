package server

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/agent"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/provision/attach"
	"github.com/slipway-fleet/slipway/internal/provision/clusterapi"
	"github.com/slipway-fleet/slipway/internal/provision/image"
	"github.com/slipway-fleet/slipway/internal/provision/kubeadm"
	"github.com/slipway-fleet/slipway/internal/provision/opentofu"
	"github.com/slipway-fleet/slipway/internal/provision/platform"
	"github.com/slipway-fleet/slipway/internal/render/profile"
	"github.com/slipway-fleet/slipway/internal/server/services"
)

// Machines is the settings for building clusters.
type Machines struct {
	// Bundle is a folder, and AgentImages are files. Both may be empty.
	Bundle      string
	AgentImages []string
	// AgentImageName is what nodes pull, where the server does not load it onto them.
	AgentImageName string
	Tofu           opentofu.Settings
	CheckEvery     time.Duration
	Profiles       profile.Installation
	// ManagementKubeconfig is a file, or empty if there is no management cluster.
	ManagementKubeconfig string
}

// drivers returns as much of the services' settings as is about machines and profiles. A data folder takes the agent's image, and OpenTofu's work.
func (m Machines) drivers(data string) (config services.Config, err error) {
	if _, err := os.ReadDir(m.Bundle); m.Bundle != "" && err != nil {
		return config, fmt.Errorf("read --bundle: %w", err)
	}
	images, err := image.NewShelf(m.AgentImages, data)
	if err != nil {
		return config, err
	}
	tofu, err := opentofu.New(m.Tofu, filepath.Join(data, "tofu"))
	if err != nil {
		return config, err
	}
	installer := kubeadm.Driver{Bundle: m.Bundle, Images: images, Agent: func(token v1.AgentToken, image, apiServer string, taints []string) ([]any, error) {
		return agentManifests(agent.Install{AgentToken: token, Image: image, APIServer: apiServer, OnControlPlane: true, Tolerates: taints})
	}}
	pulled := attach.Agent{Image: m.AgentImageName, Manifests: func(token v1.AgentToken, image, apiServer string) ([]any, error) {
		return agentManifests(agent.Install{AgentToken: token, Image: image, APIServer: apiServer})
	}}
	management, err := m.management()
	config = services.Config{AgentImage: m.AgentImageName, CheckInterval: m.CheckEvery, Profiles: m.Profiles, Drivers: map[string]provision.Driver{
		v1.DriverKubeadm:    installer,
		v1.DriverOpenTofu:   opentofu.Driver{ReadyTimeout: opentofu.DefaultReadyTimeout, Tofu: tofu, Kubeadm: installer, Agent: pulled},
		v1.DriverClusterAPI: clusterapi.Driver{Management: management, Agent: pulled, Every: 2 * time.Second, Patience: 30 * time.Minute},
	}}
	if management != nil {
		config.Management = management
	}
	return config, err
}

// management returns nil if there is none.
func (m Machines) management() (*platform.Cluster, error) {
	if m.ManagementKubeconfig == "" {
		return nil, nil
	}
	connection, err := clientcmd.BuildConfigFromFlags("", m.ManagementKubeconfig)
	if err != nil {
		return nil, fmt.Errorf("read --management-kubeconfig: %w", err)
	}
	return platform.Connect(connection, m.Profiles.Allows)
}

func agentManifests(install agent.Install) ([]any, error) {
	install.PlainHTTP = strings.HasPrefix(install.URL, "http://")
	return install.Manifests()
}

package server

import (
	"fmt"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-fleet/slipway/internal/agent"
	"github.com/slipway-fleet/slipway/internal/document"
	"github.com/slipway-fleet/slipway/internal/fleet"
	"github.com/slipway-fleet/slipway/internal/image"
	"github.com/slipway-fleet/slipway/internal/profile"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/provision/kubeadm"
	"github.com/slipway-fleet/slipway/internal/provision/platform"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// Machines is the settings for building clusters.
type Machines struct {
	// Bundle is a folder, and AgentImages are files. Both may be empty.
	Bundle      string
	AgentImages []string
	CheckEvery  time.Duration
	Profiles    profile.Installation
	// ManagementKubeconfig is a file, or empty if there is no management cluster.
	ManagementKubeconfig string
}

// drivers returns as much of the fleet's settings as is about machines and profiles. A data folder takes the agent's image.
func (m Machines) drivers(data string) (config fleet.Config, err error) {
	if _, err := os.ReadDir(m.Bundle); m.Bundle != "" && err != nil {
		return config, fmt.Errorf("read --bundle: %w", err)
	}
	images, err := image.NewShelf(m.AgentImages, data)
	if err != nil {
		return config, err
	}
	config = fleet.Config{CheckEvery: m.CheckEvery, Profiles: m.Profiles, Drivers: map[string]provision.Driver{
		document.Kubeadm: kubeadm.Driver{Bundle: m.Bundle, Images: images, Agent: agentManifests},
	}}
	if m.ManagementKubeconfig == "" {
		return config, nil
	}
	connection, err := clientcmd.BuildConfigFromFlags("", m.ManagementKubeconfig)
	if err != nil {
		return config, fmt.Errorf("read --management-kubeconfig: %w", err)
	}
	config.Management, err = platform.Connect(connection, m.Profiles.Allows)
	return config, err
}

func agentManifests(token wire.Token, image, apiServer string, taints []string) ([]any, error) {
	return agent.Install{Token: token, Image: image, APIServer: apiServer, PlainHTTP: strings.HasPrefix(token.URL, "http://"), OnControlPlane: true, Tolerates: taints}.Manifests()
}

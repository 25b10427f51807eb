package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Site returns what tells this cluster from every other: the UID of kube-system.
func (c *Client) Site(ctx context.Context) (string, error) {
	system, err := c.Core.Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return string(system.UID), nil
}

// Facts returns the cluster's version and size.
func (c *Client) Facts(ctx context.Context) (v1.Facts, error) {
	version, err := c.discovery.ServerVersion()
	if err != nil {
		return v1.Facts{}, err
	}
	facts := v1.Facts{Kubernetes: version.GitVersion}
	for options := (metav1.ListOptions{Limit: 100}); ; {
		page, err := c.Core.Nodes().List(ctx, options)
		if err != nil {
			return v1.Facts{}, err
		}
		for _, node := range page.Items {
			facts.Nodes++
			facts.CPUMillis += node.Status.Allocatable.Cpu().MilliValue()
			facts.MemoryBytes += node.Status.Allocatable.Memory().Value()
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return facts, nil
		}
	}
}

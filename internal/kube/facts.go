package kube

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// ClusterUID returns the UID of the namespace kube-system, which identifies a cluster.
func (c *Client) ClusterUID(ctx context.Context) (string, error) {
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
		return v1.Facts{}, fmt.Errorf("read the version: %w", err)
	}
	facts := v1.Facts{Kubernetes: version.GitVersion}
	options := metav1.ListOptions{Limit: pageSize}
	for {
		page, err := c.Core.Nodes().List(ctx, options)
		if err != nil {
			return v1.Facts{}, fmt.Errorf("list the nodes: %w", err)
		}
		for _, node := range page.Items {
			facts.Nodes++
			facts.CPUMillis += node.Status.Allocatable.Cpu().MilliValue()
			facts.MemoryBytes += node.Status.Allocatable.Memory().Value()
		}
		options.Continue = page.Continue
		if options.Continue == "" {
			return facts, nil
		}
	}
}

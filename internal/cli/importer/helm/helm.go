// Package helm imports the releases that Helm has installed in live clusters. It only reads.
package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/internal/cli/onboard"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Import is what to read.
type Import struct {
	Contexts []*onboard.Context
	// Namespaces is empty for all.
	Namespaces []string
	// Charts are more places to find charts in: archives, folders of archives, and the URLs of repositories.
	Charts []string
	// Timeout is for one request.
	Timeout time.Duration
}

// Run adds the releases of each context to a fleet. It fails if any context does, since a folder cannot be added to later.
func (i Import) Run(ctx context.Context, fleet *importer.Fleet) error {
	charts, err := newLibrary(i.Charts)
	if err != nil {
		return err
	}
	var failures []error
	named := map[string]bool{}
	for _, found := range i.Contexts {
		config, err := found.Config()
		if err == nil && !named[found.Cluster] {
			named[found.Cluster] = true
			err = i.readCluster(ctx, &cluster{Fleet: fleet, charts: charts, name: found.Cluster, context: found.Name}, config)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("context %s: %w", found.Name, err))
		}
	}
	return errors.Join(failures...)
}

// cluster is one while it is read.
type cluster struct {
	*importer.Fleet
	client        kubernetes.Interface
	charts        *library
	name, context string
	// kubernetes and apiVersions are what charts see of it.
	kubernetes  string
	apiVersions []string
}

func (i Import) readCluster(ctx context.Context, c *cluster, config *rest.Config) (err error) {
	config = rest.CopyConfig(config)
	config.Timeout = i.Timeout
	config.QPS = -1
	c.client, err = kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	if err := c.discover(); err != nil {
		return err
	}
	namespaces := slices.Compact(slices.Sorted(slices.Values(i.Namespaces)))
	if namespaces == nil {
		namespaces = []string{metav1.NamespaceAll}
	}
	releases := map[string][]record{}
	for _, namespace := range namespaces {
		records, err := listRecords(ctx, c.client, namespace)
		if err != nil {
			return err
		}
		for _, r := range records {
			releases[r.namespace+"/"+r.name] = append(releases[r.namespace+"/"+r.name], r)
		}
	}
	c.AddCluster(c.name)
	for _, name := range slices.Sorted(maps.Keys(releases)) {
		if err := c.readRelease(ctx, releases[name]); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (c *cluster) discover() error {
	version, err := c.client.Discovery().ServerVersion()
	if err != nil {
		return fmt.Errorf("reach it: %w", err)
	}
	c.kubernetes = version.GitVersion
	_, lists, _ := c.client.Discovery().ServerGroupsAndResources() // As for Helm, an API that is down does not count.
	for _, list := range lists {
		c.apiVersions = append(c.apiVersions, list.GroupVersion)
		for _, resource := range list.APIResources {
			c.apiVersions = append(c.apiVersions, list.GroupVersion+"/"+resource.Kind)
		}
	}
	slices.Sort(c.apiVersions)
	return nil
}

// readRelease imports the newest revision that is deployed. What is wrong with the release is listed, and is no error.
func (c *cluster) readRelease(ctx context.Context, records []record) error {
	slices.SortFunc(records, func(a, b record) int { return cmp.Compare(b.revision, a.revision) })
	newest := records[0]
	at := func(r record) v1.Position { return v1.Position{File: path.Join(c.name, r.namespace, r.object)} }
	u := &importer.Unit{Name: newest.name,
		Subject: "Helm release " + newest.namespace + "/" + newest.name, At: at(newest), Cluster: c.name}
	skip := func(reason string) error {
		c.List(c.name, importer.Note{Position: u.At, Effect: importer.NotImported, Subject: u.Subject, Message: reason})
		return nil
	}
	i := slices.IndexFunc(records, func(r record) bool { return r.status == "deployed" })
	if i < 0 {
		return skip(fmt.Sprintf("no revision is deployed, and revision %d is %s", newest.revision, newest.status))
	}
	u.At = at(records[i])
	deployed, err := records[i].decode()
	if err != nil {
		return skip(err.Error())
	}
	u.Release = &importer.Release{
		Name: deployed.Name, Namespace: deployed.Namespace,
		ValuesCommand: fmt.Sprintf("helm get values %s -n %s --revision %d --kube-context %s -o json",
			importer.ShellWord(deployed.Name), importer.ShellWord(newest.namespace), deployed.Version, importer.ShellWord(c.context)),
	}
	u.Release.AddValues(tree.From(deployed.Config, u.At))
	var packed []byte
	u.Release.Chart, packed, err = c.charts.find(ctx, deployed.Chart, u.At)
	if err != nil {
		return skip(err.Error())
	}
	recorded := manifestOf(deployed)
	if i > 0 {
		c.TurnOff(u, at(newest), "", "revision %d is %s, so the cluster may have a mix of that and revision %d, which was imported",
			newest.revision, newest.status, deployed.Version)
	}
	if difference := c.compare(u.Release, packed, recorded); difference != "" {
		c.TurnOff(u, u.At, "", "%s", difference)
	}
	if strings.Contains(deployed.Manifest, fluxLabels) {
		c.List(c.name, importer.Note{Position: u.At, Effect: importer.Dropped, Subject: u.Subject,
			Message: "Flux manages it; suspend its HelmRelease before you apply"})
	}
	if _, rendered := recorded["Namespace "+deployed.Namespace]; !rendered {
		u.NewNamespace, err = c.createdNamespace(ctx, deployed.Namespace)
	}
	c.Add(u)
	return err
}

// createdNamespace returns a namespace that helm install --create-namespace has made, and otherwise nil.
func (c *cluster) createdNamespace(ctx context.Context, name string) (*v1.Node, error) {
	live, err := c.client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsForbidden(err) || apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read the namespace %s: %w", name, err)
	}
	byHelm := slices.ContainsFunc(live.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return strings.HasPrefix(entry.Manager, "helm")
	})
	if !byHelm || live.Labels["name"] != name {
		return nil, nil
	}
	return importer.HelmNamespace(name), nil
}

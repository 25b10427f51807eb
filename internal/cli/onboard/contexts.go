package onboard

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// Context is one context of a kubeconfig.
type Context struct {
	Name string
	// Cluster is the name to register it under, unless it is registered already.
	Cluster string

	// config is nil if the context cannot be used, and broken says why.
	config *rest.Config
	broken error
	// chosen is true if the user has given the cluster's name. unnamed says why the name cannot be used.
	chosen  bool
	unnamed error
}

// Read returns the wanted contexts of a kubeconfig, each given as CONTEXT or CONTEXT=NAME, or else all of them.
// An empty path means the files that kubectl reads. A broken context is returned too, and fails when it is imported.
func Read(path string, wanted []string) ([]*Context, error) {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: path}
	if path == "" {
		rules.Precedence = clientcmd.NewDefaultClientConfigLoadingRules().Precedence
	}
	file, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	known := slices.Sorted(maps.Keys(file.Contexts))
	if len(known) == 0 {
		return nil, fmt.Errorf("%s has no contexts; name a kubeconfig that kubectl config get-contexts lists some for",
			cmp.Or(path, "kubectl's kubeconfig"))
	}
	if len(wanted) == 0 {
		wanted = known
	}
	var contexts []*Context
	var errs []error
	for _, choice := range wanted {
		c, err := choose(choice, known)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		if slices.ContainsFunc(contexts, func(other *Context) bool { return other.Name == c.Name }) {
			continue
		}
		c.config, c.broken = connection(file, c.Name)
		contexts = append(contexts, c)
	}
	findCollisions(contexts)
	return contexts, errors.Join(errs...)
}

// Config returns how to reach the context's cluster. It fails if the context is broken, or its cluster has no name.
func (c *Context) Config() (*rest.Config, error) { return c.config, cmp.Or(c.broken, c.unnamed) }

func choose(choice string, known []string) (*Context, error) {
	if slices.Contains(known, choice) {
		c := &Context{Name: choice, Cluster: clusterName(choice)}
		c.chosen = c.Cluster == choice
		if !valid(c.Cluster) {
			c.unnamed = errors.New("its name gives no name for a cluster" + c.howToName())
		}
		return c, nil
	}
	context := choice
	var name string
	if at := strings.LastIndex(choice, "="); at >= 0 {
		context = choice[:at]
		name = choice[at+1:]
	}
	switch {
	case !slices.Contains(known, context):
		return nil, fmt.Errorf("the kubeconfig has no context %q%s", context, problem.Suggest(context, known))
	case !valid(name):
		return nil, fmt.Errorf("%q is not a valid name for a cluster; use at most 63 lower-case letters, digits, - and dots, with a letter or digit at each end", name)
	}
	return &Context{Name: context, Cluster: name, chosen: true}, nil
}

func connection(file *api.Config, name string) (*rest.Config, error) {
	context := file.Contexts[name]
	// client-go would call localhost:8080 for the first, and go on without credentials for the second.
	switch {
	case file.Clusters[context.Cluster] == nil || file.Clusters[context.Cluster].Server == "":
		return nil, fmt.Errorf("the kubeconfig has no server for its cluster %q", context.Cluster)
	case context.AuthInfo != "" && file.AuthInfos[context.AuthInfo] == nil:
		return nil, fmt.Errorf("the kubeconfig lacks its user %q", context.AuthInfo)
	}
	return clientcmd.NewNonInteractiveClientConfig(*file, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
}

var (
	// decoration is what kubeadm, eksctl and the AWS CLI put before a cluster's own name.
	decoration = regexp.MustCompile(`^.*@|^arn:.*:cluster/`)
	// separator matches what separates the words of a name.
	separator = regexp.MustCompile(`[^a-z0-9]+`)
)

// clusterName derives a cluster's name from a context's. It never truncates a long one, since two might then collide.
func clusterName(context string) string {
	if valid(context) {
		return context
	}
	bare := strings.ToLower(decoration.ReplaceAllString(context, ""))
	name := separator.ReplaceAllStringFunc(bare, func(between string) string {
		if between == "." {
			return between
		}
		return "-"
	})
	return strings.Trim(name, "-.")
}

func valid(name string) bool {
	return len(name) <= validation.DNS1123LabelMaxLength && len(validation.IsDNS1123Subdomain(name)) == 0
}

// findCollisions refuses a name to all the API servers that would share it, unless the user has chosen it for just one.
// The name may be that of a declared cluster, whose release must not go to the wrong place.
func findCollisions(contexts []*Context) {
	for _, c := range contexts {
		conflict := slices.IndexFunc(contexts, func(other *Context) bool {
			collides := other.Cluster == c.Cluster && other.config != nil && other.server() != c.server()
			return collides && (other.chosen || !c.chosen)
		})
		if conflict >= 0 && c.unnamed == nil {
			c.unnamed = fmt.Errorf("it would be cluster %s, and so would context %s, which has another server%s",
				c.Cluster, contexts[conflict].Name, c.howToName())
		}
	}
}

func (c *Context) server() string {
	if c.config == nil {
		return ""
	}
	return strings.TrimSuffix(c.config.Host, "/")
}

func (c *Context) howToName() string { return "; name it with --context '" + c.Name + "=NAME'" }

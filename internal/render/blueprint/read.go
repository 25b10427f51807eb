package blueprint

import (
	"cmp"
	"maps"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// The documents that the driver reads, each as its apiVersion and kind.
const (
	sshConfig        = "dhctl.deckhouse.io/v1 SSHConfig"
	sshHost          = "dhctl.deckhouse.io/v1 SSHHost"
	commanderCluster = "deckhouse.io/v1 ClusterConfiguration"
	commanderInit    = "deckhouse.io/v1 InitConfiguration"
	commanderStatic  = "deckhouse.io/v1 StaticClusterConfiguration"
	kubeadmCluster   = "kubeadm.k8s.io/v1beta4 ClusterConfiguration"
	kubeadmInit      = "kubeadm.k8s.io/v1beta4 InitConfiguration"
	kubeadmJoin      = "kubeadm.k8s.io/v1beta4 JoinConfiguration"
	kubeletConfig    = "kubelet.config.k8s.io/v1beta1 KubeletConfiguration"
	proxyConfig      = "kubeproxy.config.k8s.io/v1alpha1 KubeProxyConfiguration"
)

func kindOf(document string) string { return document[strings.Index(document, " ")+1:] }

// Input is what a blueprint is read from.
type Input struct {
	Cluster string
	// At is where to report what is missing altogether.
	At v1.Position
	// Documents are those of the infrastructure sections, and Settings the profile's. Both have their places in users'
	// files.
	Documents []*v1.Node
	Settings  *v1.Node
	// Pinned is the cluster's current Kubernetes version, if the cluster exists.
	Pinned string
	// ModuleKey is the cluster's own SSH key, if a module creates the hosts. The blueprint then has no hosts until On
	// adds them.
	ModuleKey string
}

// reader builds a blueprint, and collects every problem rather than stopping at the first.
type reader struct {
	*Blueprint
	cluster, pinned string
	at              v1.Position
	settings        *v1.Node
	documents       map[string][]*v1.Node
	problems        v1.Problems
}

// Read returns a blueprint, which is valid only if there are no errors. Any setting that the driver does not support is
// an error.
func Read(in Input) (*Blueprint, v1.Problems) {
	r := &reader{
		Blueprint: &Blueprint{},
		cluster:   in.Cluster,
		pinned:    in.Pinned,
		at:        in.At,
		settings:  in.Settings,
		documents: map[string][]*v1.Node{},
	}
	for _, doc := range in.Documents {
		r.add(doc)
	}
	r.readSSH(in.ModuleKey)
	r.readKubeadm(r.readCommander())
	if in.ModuleKey == "" {
		r.readHosts()
	} else if host := r.one(sshHost); host != nil {
		r.problems.Add(host.At, "kind", "the module's output hosts takes the place of SSHHost documents")
	}
	r.readHostSettings()
	slices.Sort(r.Secrets)
	r.Secrets = slices.Compact(slices.DeleteFunc(r.Secrets, func(secret string) bool { return secret == "" }))
	for i, p := range r.problems {
		r.problems[i].Position = cmp.Or(p.Position, r.at)
		r.problems[i].Message = Hide(p.Message, r.Secrets)
	}
	return r.Blueprint, r.problems.Sorted()
}

// add stores a document under its kind, and records the values in it that came from a secret.
func (r *reader) add(doc *v1.Node) {
	known := []string{
		sshConfig, sshHost, commanderCluster, commanderInit, commanderStatic, kubeadmCluster, kubeadmInit, kubeadmJoin,
		kubeletConfig, proxyConfig,
	}
	apiVersion := strings.Replace(doc.TextOf("apiVersion"), "deckhouse.io/v1alpha1", "deckhouse.io/v1", 1)
	kind := apiVersion + " " + doc.TextOf("kind")
	switch {
	case !slices.Contains(known, kind):
		r.problems.Add(doc.Where("kind"), "kind", "the kubeadm driver cannot honour %s%s",
			problem.Quote(strings.TrimSpace(kind)), problem.Suggest(kind, known))
	case kind != sshHost && r.documents[kind] != nil:
		r.problems.Add(doc.Where("kind"), "kind",
			"there is another %s, at %s; join the two", kind, r.documents[kind][0].Where("kind"))
	default:
		r.documents[kind] = append(r.documents[kind], doc.Without("apiVersion", "kind"))
	}
	for _, node := range doc.Walk() {
		if node.Secret {
			node.Copy(func(inner *v1.Node) { r.Secrets = append(r.Secrets, inner.Text) })
		}
	}
}

// one returns the document of a kind, or nil.
func (r *reader) one(kind string) *v1.Node {
	if documents := r.documents[kind]; documents != nil {
		return documents[0]
	}
	return nil
}

func (r *reader) decode(node *v1.Node, into any, kind string) {
	if node != nil {
		r.problems.Merge(tree.Decode(node, into).In(kind))
	}
}

// must adds a problem unless a condition holds.
func (r *reader) must(holds bool, at v1.Position, format string, args ...any) {
	if !holds {
		r.problems.Add(at, "", format, args...)
	}
}

func (r *reader) refuse(field *v1.Node, why string) {
	r.problems.Add(field.At, field.Key, "the kubeadm driver cannot honour %s: %s", field.Key, why)
}

// refuseAll refuses each of the keys that is not empty, and returns the map without them.
func (r *reader) refuseAll(node *v1.Node, why string, keys ...string) *v1.Node {
	for _, key := range keys {
		field := node.Get(key)
		if field != nil && (field.Text != "" || len(field.Items) > 0) {
			r.refuse(field, why)
		}
	}
	return node.Without(keys...)
}

// patchVersions returns the default patch version of each minor version. The last is what Automatic means.
func patchVersions() []string { return []string{"1.31.14", "1.32.13", "1.33.4", "1.34.3"} }

var versionSyntax = regexp.MustCompile(`^v?(1\.[1-9][0-9])(\.(?:0|[1-9][0-9]{0,2}))?$`)

// readVersion keeps the cluster's current version for as long as it matches what is written.
func (r *reader) readVersion(written *v1.Node) {
	candidates := patchVersions()
	r.Version = cmp.Or(r.pinned, candidates[len(candidates)-1])
	if written.Absent() || written.Text == "Automatic" {
		return
	}
	parts := versionSyntax.FindStringSubmatch(written.Text)
	if parts == nil || Minor(parts[1]) < Minor(candidates[0]) {
		r.problems.Add(written.At, "kubernetesVersion",
			`kubernetesVersion must be Automatic, or 1.%d or newer, as in "1.33" or v1.33.4; not %s`,
			Minor(candidates[0]), problem.Quote(written.Text))
		return
	}
	candidates = append([]string{r.pinned}, candidates...)
	i := slices.IndexFunc(candidates, func(v string) bool { return strings.HasPrefix(v, parts[1]+".") })
	switch {
	case parts[2] != "":
		r.Version = parts[1] + parts[2]
	case i >= 0:
		r.Version = candidates[i]
	default:
		r.problems.Add(written.At, "kubernetesVersion",
			"this release of Slipway knows no patch version of Kubernetes %[1]s; give one, as in %[1]s.0", parts[1])
	}
}

// Minor returns the second number of a version. It panics if the version is invalid.
func Minor(v string) uint { return version.MustParseGeneric(v).Minor() }

// Newer reports whether v is a valid version that is later than another.
func Newer(v, than string) bool {
	parsed, err := version.ParseGeneric(v)
	return err == nil && parsed.GreaterThan(version.MustParseGeneric(than))
}

var repository = regexp.MustCompile(`^[a-zA-Z0-9.-]+(:[0-9]+)?(/[a-z0-9._-]+)*$`)

func isHost(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Zone() == "" || len(validation.IsDNS1123Subdomain(strings.ToLower(text))) == 0
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}

func isPath(text string) bool {
	return path.IsAbs(text) && path.Clean(text) == text && text != "/" && !strings.ContainsFunc(text, unicode.IsControl)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

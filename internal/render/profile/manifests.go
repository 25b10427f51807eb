package profile

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/render/engine"
	"github.com/slipway-fleet/slipway/internal/render/validate"
)

// ClusterAPIGroups returns the API groups that platform manifests may use by default.
func ClusterAPIGroups() []string { return []string{"cluster.x-k8s.io", "*.cluster.x-k8s.io"} }

// Manifests is one key of a Secret.
type Manifests struct {
	Secret string `json:"secret"`
	Key    string `json:"key"`
	Text   string `json:"text"`

	// written is the text in the user's file, if it is plain there.
	written *v1.Node
}

var clusterName = regexp.MustCompile(`\{\{\s*\.ClusterName\s*\}\}`)

// Documents returns the manifests for one cluster. Its name is filled in after the YAML is parsed, so that it stays
// text.
// Everything except an object's identity and labels is marked as secret, because it came from a Secret.
func (m Manifests) Documents(cluster string) ([]engine.Document, v1.Problems) {
	hole := "cluster-name"
	for strings.Contains(m.Text, hole) {
		hole += "x"
	}
	source := engine.Source{
		Text:  clusterName.ReplaceAllLiteralString(m.Text, hole),
		At:    v1.Position{File: "Secret " + m.Secret + "/" + m.Key},
		Block: true,
	}
	if m.written.Where().File != "" {
		source.At = m.written.At
		source.Block = m.written.Block
	}
	parsed, problems := engine.Verbatim(source).Execute(&engine.Render{}, nil)
	var documents []engine.Document
	for _, doc := range parsed {
		roots := []*v1.Node{doc.Root}
		if doc.Root.TextOf("kind") == "List" {
			roots = doc.Root.Get("items").Children()
		}
		for _, root := range roots {
			doc.Root = root.Copy(func(n *v1.Node) {
				n.Key = strings.ReplaceAll(n.Key, hole, cluster)
				n.Text = strings.ReplaceAll(n.Text, hole, cluster)
			}).Sorted()
			for _, item := range doc.Root.Without("apiVersion", "kind", "metadata").Children() {
				item.Secret = true
			}
			for _, annotation := range doc.Root.Get("metadata", "annotations").Children() {
				annotation.Secret = true
			}
			documents = append(documents, doc)
		}
	}
	return documents, problems
}

// selectManifests fills in a snapshot's manifests and a profile's status.
func (l *Library) selectManifests(r *Resolved, snapshot *State) {
	pick := func(written *v1.LabelSelector, into *[]Manifests, platform bool) (statuses []v1.SecretStatus) {
		selector, err := document.CompileSelector(written)
		if err != nil { // The profile's own check reports it.
			return nil
		}
		for _, secret := range l.secrets {
			if !selector.Matches(labels.Set(secret.Metadata.Labels)) {
				continue
			}
			name := secret.Metadata.Name
			problems := secret.Problems.Errors()
			taken := slices.ContainsFunc(*into, func(m Manifests) bool { return m.Secret == name })
			for _, key := range slices.Sorted(maps.Keys(secret.StringData)) {
				m := Manifests{
					Secret: name, Key: key, Text: secret.StringData[key], written: secret.Node.Get("stringData", key),
				}
				problems.Merge(l.check(m, platform).In("secret " + name))
				if !taken {
					*into = append(*into, m)
				}
			}
			status := v1.SecretStatus{
				SecretRef: v1.SecretRef{Name: name, Namespace: document.ProfileNamespace}, Status: "valid",
			}
			r.Problems.Merge(problems)
			if problems.Failed() {
				status.Status = "invalid"
				status.Message = problems.Error()
			}
			statuses = append(statuses, status)
		}
		return statuses
	}
	r.Status = v1.ManifestsStatus{Selections: []v1.SelectionStatus{}, Ready: v1.Readiness{Status: "True"}}
	for _, custom := range r.Filled.CustomManifests {
		r.Status.Selections = append(r.Status.Selections, v1.SelectionStatus{
			Client:      pick(custom.Client, &snapshot.Client, false),
			DeployPhase: "postsscdeploy",
			Platform:    pick(custom.Platform, &snapshot.Platform, true),
		})
	}
	r.Problems = r.Problems.Sorted()
	if r.Problems.Failed() {
		r.Status.Ready = v1.Readiness{Status: "False", Message: r.Problems[0].Message}
	}
}

// check returns the errors in one key of a Secret.
func (l *Library) check(m Manifests, platform bool) v1.Problems {
	documents, problems := m.Documents("example")
	for _, doc := range documents {
		root := doc.Root
		kind := schema.FromAPIVersionAndKind(root.TextOf("apiVersion"), root.TextOf("kind"))
		id := v1.ObjectID{APIGroup: kind.Group, Kind: kind.Kind, Name: root.TextOf("metadata", "name")}
		if kind.Version == "" || kind.Kind == "" || id.Name == "" {
			problems.Add(doc.Locate(root.At), "",
				"%s: each manifest needs an apiVersion, a kind and a metadata.name", m.Key)
			continue
		}
		if why := l.platformObjection(kind, platform); why != "" {
			problems.Add(doc.Locate(root.Where("apiVersion")), "apiVersion", "%s: %s", id, why)
			continue
		}
		manifest := validate.Manifest{Object: v1.Object{ObjectID: id, JSON: root.AppendJSON(nil)}, Root: root}
		l.validator.Check([]validate.Manifest{manifest}, func(_ int, found v1.Problems) {
			for _, p := range found.Errors() {
				problems.Add(doc.Locate(p.Position), p.Field, "%s: %s", id, p.Message)
			}
		})
	}
	return problems
}

// platformObjection returns why a platform manifest may not be of this kind, or "".
func (l *Library) platformObjection(kind schema.GroupVersionKind, platform bool) string {
	switch {
	case !platform:
	case !l.installation.Allows(kind.Group):
		return "the API group " + cmp.Or(kind.Group, `""`) + " is not allowed in platform manifests; " +
			"--platform-api-group allows " + strings.Join(l.installation.groups(), ", ")
	case l.installation.Review != nil:
		return l.installation.Review(kind.ToAPIVersionAndKind())
	}
	return ""
}

func (i Installation) groups() []string {
	if i.PlatformGroups == nil {
		return ClusterAPIGroups()
	}
	return i.PlatformGroups
}

// Allows reports whether platform manifests may be of an API group. The core group is called core.
func (i Installation) Allows(group string) bool {
	return slices.ContainsFunc(i.groups(), func(allowed string) bool {
		parent, wild := strings.CutPrefix(allowed, "*")
		return allowed == cmp.Or(group, "core") || wild && strings.HasSuffix(group, parent)
	})
}

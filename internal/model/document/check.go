package document

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Limits on one document.
const (
	MaxTemplateBytes = 16 << 20
	MaxRecords       = 1_000_000
)

// sectionName is also safe as a file name, which render --out makes of it.
var sectionName = regexp.MustCompile(`^[\pL\pN][\pL\pN_. -]{0,62}$`)

func checkTemplate(t *v1.TemplateDocument) v1.Problems {
	var problems v1.Problems
	if t.Spec.Version < 1 && t.Node.Get("spec", "version").Is(v1.NumberNode) {
		problems.Add(t.At("spec", "version"), "spec.version", "spec.version must be 1 or more")
	}
	size := len(t.Node.AppendJSON(nil))
	if size > MaxTemplateBytes {
		problems.Add(t.At(), "", "%d bytes exceed the limit of %d MiB for one template version", size, MaxTemplateBytes>>20)
	}
	if t.Spec.API != nil {
		problems.Merge(checkAPI(*t.Spec.API, t.Node.Get("spec", "api")))
	}
	if t.Spec.Helpers != nil {
		problems.Merge(checkBody(*t.Spec.Helpers))
	}
	problems.Merge(checkInfrastructure(t.Spec.Infrastructure))
	return append(problems, checkGroups(t.Spec.Groups)...)
}

var (
	reservedGroup = regexp.MustCompile(`(^|\.)(k8s\.io|x-k8s\.io|kubernetes\.io|crossplane\.io|slipway\.dev|shturval\.tech)$`)
	kindName      = regexp.MustCompile(`^[A-Z][A-Za-z0-9]{0,58}$`) // With List, it makes a DNS label.
)

func checkAPI(a v1.TemplateAPI, node *v1.Node) (problems v1.Problems) {
	refuse := func(wrong bool, key, message string) {
		if wrong && node.TextOf(key) != "" {
			problems.Add(node.Where(key), "spec.api."+key, "spec.api.%s: %s %s", key, problem.Quote(node.TextOf(key)), message)
		}
	}
	refuse(len(validation.IsDNS1123Subdomain(a.Group)) > 0 || !strings.Contains(a.Group, "."),
		"group", "is not a domain in lower case, such as fleet.example.org")
	refuse(reservedGroup.MatchString(a.Group), "group", "is another project's; use a domain of your own")
	refuse(!kindName.MatchString(a.Kind), "kind", "is not a kind; use a capital and then letters and digits, such as EdgeCluster")
	refuse(len(validation.IsDNS1035Label(a.Plural)) > 0, "plural", "is not a word in lower case, such as edgeclusters")
	return problems
}

func checkCatalog(c *v1.CatalogDocument) (problems v1.Problems) {
	n := len(c.Spec.Records)
	if n > MaxRecords {
		problems.Add(c.At("spec", "records"), "spec.records", "%d records exceed the limit of %d for one catalog", n, MaxRecords)
	}
	return problems
}

func checkCluster(c *v1.ClusterDocument) v1.Problems {
	problems := checkGroups(c.Spec.Groups)
	for _, patch := range c.Spec.Patches {
		problems.Merge(checkInlined(patch.Source, patch.File, "patch"))
	}
	for _, settings := range c.Node.Get("spec", "addons").Children() {
		problems.Merge(checkName(settings.At, "spec.addons", settings.Key))
		problems.Merge(checkVersionAndValues(settings))
	}
	return problems
}

func checkTest(t *v1.TestDocument) (problems v1.Problems) {
	if (t.Node.Get("spec", "template").Absent()) == (t.Spec.Addon == "") {
		problems.Add(t.At("spec"), "spec.template", "spec needs either template or addon")
	}
	expect := t.Spec.Expect
	objects := len(expect.Objects) > 0 || expect.Count != nil || expect.Snapshot != ""
	if objects == (len(expect.Errors) > 0) {
		problems.Add(t.At("spec", "expect"), "spec.expect", "spec.expect needs either errors, or some of objects, count and snapshot")
	}
	return problems
}

func checkGroups(groups []v1.Group) (problems v1.Problems) {
	for _, group := range groups {
		problems.Merge(append(checkSection(group.Section), checkChart(group)...))
		problems.Merge(checkManifests(group))
	}
	return problems
}

func checkSection(s v1.Section) v1.Problems {
	return append(checkBody(s.Body), checkSectionName(s.At("name"), s.Name)...)
}

func checkSectionName(at v1.Position, name string) (problems v1.Problems) {
	if name != "" && !sectionName.MatchString(name) {
		problems.Add(at, "name", "%s is not a valid name; use at most 63 letters, digits, spaces, _, - and dots", problem.Quote(name))
	}
	return problems
}

func checkBody(b v1.Body) v1.Problems { return checkInlined(b.Source, b.File, "body") }

// checkInlined refuses a file that the client has not turned into text under a key.
func checkInlined(owner v1.Source, file, key string) (problems v1.Problems) {
	switch {
	case file == "":
	case owner.Node.Get(key) != nil:
		problems.Add(owner.At("file"), "file", "give %s or file, not both", key)
	default:
		problems.Add(owner.At("file"), "file", "file %s was not read; its text must be sent as %s", problem.Quote(file), key)
	}
	return problems
}

// Same reports whether two values encode the same JSON, whatever the order of
// their keys. For documents that ignores comments, layout and file names.
func Same(a, b any) bool {
	first, firstErr := json.Marshal(a)
	second, secondErr := json.Marshal(b)
	if firstErr != nil || secondErr != nil {
		return false
	}
	if bytes.Equal(first, second) {
		return true
	}
	padding := []byte(hidden.Padding + `\n`)
	first, second = bytes.ReplaceAll(first, padding, nil), bytes.ReplaceAll(second, padding, nil)
	var nodes [2]v1.Node
	if nodes[0].UnmarshalJSON(first) != nil || nodes[1].UnmarshalJSON(second) != nil {
		return false
	}
	return reflect.DeepEqual(tree.Exact(&nodes[0]), tree.Exact(&nodes[1]))
}

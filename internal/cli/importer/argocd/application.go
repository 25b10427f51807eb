package argocd

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/internal/cli/importer/repository"
)

const (
	annotationPrefix = "argocd.argoproj.io/"
	waveAnnotation   = annotationPrefix + "sync-wave"
)

// reasons explain the known fields that are not carried over. The first that matches counts.
var reasons = []importer.Reason{
	importer.Because(importer.Dropped, `metadata\.annotations\.argocd-image-updater.*`,
		"Slipway does not update images"),
	importer.Because(importer.NotNeeded, `metadata\.(labels|finalizers|annotations\..*)|spec\.info`,
		"this is for Argo CD's own object"),
	importer.Because(importer.NotNeeded, `spec\.revisionHistoryLimit`, "the server keeps each cluster's history"),
	importer.Because(importer.NotNeeded, `spec\.syncPolicy\.retry|.*\.requeueAfterSeconds`,
		"the agent watches, and retries by itself"),
	importer.Because(importer.NotNeeded, `spec\.sources?\.(name|helm\.(version|skipTests)|kustomize\.version)`,
		"it tells Argo CD how to render"),
	importer.Because(importer.Dropped, `spec\.project`,
		"Slipway has no projects; limit an add-on's authors with a role for that add-on"),
	importer.Because(importer.Dropped, `spec\.syncPolicy\.syncOptions`,
		"Slipway has no such option; it applies on the server's side, and prunes last"),
	importer.Because(importer.Dropped, `spec\.syncPolicy\.automated\..*`, repairs),
	importer.Because(importer.Dropped, `spec\.ignoreDifferences\.(jqPathExpressions|managedFieldsManagers)`,
		"name these fields by JSON pointers in the template's ignoreFields"),
	importer.Because(importer.Dropped, `spec\.sources?\.helm\.kubeVersion`,
		"charts are rendered for the cluster's version, or its spec.kubernetesVersion"),
	importer.Because(importer.Dropped, `spec\.sources?\.helm\.passCredentials`,
		"whoever reads the folder fetches with their own credentials"),
	importer.Because(importer.Dropped, `spec\.strategy`, "write the steps as the waves of a RolloutPolicy"),
}

const repairs = "the agent repairs drift, and prunes what leaves a release; " +
	"for an approval of each change, give the cluster approval: manual"

// doubt is a reason to turn off what comes from an Application.
type doubt struct {
	at             v1.Position
	field, message string
}

// application is one while it is read.
type application struct {
	*reader
	importer.Fields
	name, cluster, namespace string
	sources                  []importer.Fields

	objects  []*v1.Node
	overlay  *importer.Overlay
	releases []*importer.Release
	doubts   []doubt
}

// doubt takes a field, and turns the Application's units off if that is set.
func (a *application) doubt(field importer.Fields, message string) {
	if field.IsSet() {
		a.doubts = append(a.doubts, doubt{field.At(), field.Path, message})
	}
	field.Take()
}

// readApplication returns the units of an Application and of those that it applies.
func (r *reader) readApplication(node *v1.Node, inherited []doubt) []*importer.Unit {
	a := &application{reader: r, Fields: importer.Read(node), name: node.TextOf("metadata", "name"), doubts: slices.Clip(inherited)}
	spec := a.In("spec")
	a.cluster = r.clusterOf(spec.In("destination"))
	a.namespace = spec.Text("destination", "namespace")
	if err := a.readSources(); err != nil {
		r.Skip(a.cluster, node, "%v", err)
		return nil
	}
	a.Take("metadata", "annotations", waveAnnotation)
	spec.In("project").TakeIf("default")
	manifests, nested := r.readApplications(a.objects, a.doubts)
	units := a.units(manifests)
	newNamespace := a.readSyncPolicy(len(units) > 0)
	ignored := a.ignoredFields()
	var added []*importer.Unit
	for _, u := range units {
		u.NewNamespace = newNamespace
		u.IgnoreFields = ignored
		if !r.Add(u) {
			continue
		}
		for _, d := range a.doubts {
			r.TurnOff(u, d.at, d.field, "%s", d.message)
		}
		added = append(added, u)
	}
	a.ListRest(r.Fleet, a.cluster, reasons)
	return append(added, nested...)
}

func (a *application) readSources() error {
	a.sources = a.Items("spec", "sources")
	if a.sources == nil && a.In("spec", "source").IsSet() {
		a.sources = []importer.Fields{a.In("spec", "source")}
	}
	if a.sources == nil {
		return errors.New("it has neither spec.source nor spec.sources")
	}
	for _, source := range a.sources {
		if err := a.readSource(source); err != nil {
			return err
		}
	}
	return nil
}

// units returns one for each release, and one for the manifests.
func (a *application) units(manifests []*v1.Node) (units []*importer.Unit) {
	// An ApplicationSet usually puts the cluster into each name. Without that, the clusters can share an add-on.
	name := importer.Name(a.name)
	name = strings.TrimSuffix(strings.TrimPrefix(name, a.cluster+"-"), "-"+a.cluster)
	unit := func(name string) *importer.Unit {
		return &importer.Unit{Name: name, Subject: importer.Subject(a.Node), At: a.At(), Cluster: a.cluster}
	}
	for _, release := range a.releases {
		u := unit(name)
		if len(a.releases) > 1 {
			u.Name += "-" + release.Chart.Name
		}
		u.Release = release
		units = append(units, u)
	}
	u := unit(name)
	u.Groups = a.groups(manifests)
	if len(u.Groups) == 1 && len(a.sources) == 1 && len(u.Groups[0].Objects) == len(a.objects) {
		u.Groups[0].Overlay = a.overlay
	}
	if u.Groups != nil {
		units = append(units, u)
	}
	return units
}

func waveOf(object *v1.Node) int {
	wave, _ := strconv.Atoi(object.TextOf("metadata", "annotations", waveAnnotation)) // Argo CD takes any other text for 0 too.
	return wave
}

// groups returns one for each sync wave, which waits for the one before. Hooks are left out: Slipway would apply them at once.
func (a *application) groups(manifests []*v1.Node) (groups []importer.Group) {
	last := map[string]*v1.Node{}
	id := func(object *v1.Node) string { return importer.APIGroup(object) + " " + importer.Subject(object) }
	for _, object := range manifests {
		last[id(object)] = object
	}
	byWave := map[int][]*v1.Node{}
	for _, object := range manifests {
		a.applied[object.At] = true
		annotations := object.Get("metadata", "annotations")
		hook := cmp.Or(annotations.Get(annotationPrefix+"hook"), annotations.Get("helm.sh/hook"))
		switch {
		case last[id(object)] != object && object.TextOf("metadata", "name") != "":
			a.Skip(a.cluster, object, "the one at %s takes its place, as in Argo CD", last[id(object)].At)
		case hook != nil && hook.Text != "crd-install":
			a.Skip(a.cluster, object, "it is a hook, and only a chart can have those; "+
				"add it to the template as an ordinary object if that is safe")
		case object.TextOf("metadata", "name") == "":
			a.Skip(a.cluster, object, "it has no name")
		default:
			a.listAnnotations(object)
			byWave[waveOf(object)] = append(byWave[waveOf(object)], object)
		}
	}
	var before []string
	for _, wave := range slices.Sorted(maps.Keys(byWave)) {
		name := "manifests"
		if len(byWave) > 1 {
			name = "wave-" + strings.Replace(strconv.Itoa(wave), "-", "minus-", 1)
		}
		groups = append(groups, importer.Group{Name: name, Namespace: a.namespace, DependsOn: before, Objects: byWave[wave]})
		before = []string{name}
	}
	return groups
}

func (a *application) listAnnotations(object *v1.Node) {
	for _, annotation := range object.Get("metadata", "annotations").Children() {
		if strings.HasPrefix(annotation.Key, annotationPrefix) && annotation.Key != waveAnnotation {
			a.List(a.cluster, importer.Note{Position: annotation.At, Effect: importer.Dropped, Subject: importer.Subject(object),
				Field: "metadata.annotations." + annotation.Key, Message: importer.AnnotationIsIdle})
		}
	}
	if err := repository.CheckEncrypted(object); err != nil {
		a.doubts = append(a.doubts, doubt{at: object.At, message: importer.Subject(object) + ": " + err.Error()})
	}
}

// readSyncPolicy returns the Namespace that Argo CD creates, or nil.
func (a *application) readSyncPolicy(hasUnits bool) (namespace *v1.Node) {
	policy := a.In("spec", "syncPolicy")
	automated := policy.In("automated")
	automated.In("enabled").TakeIf("true")
	prunes := automated.In("prune").TakeIf("true")
	heals := automated.In("selfHeal").TakeIf("true")
	if hasUnits && (!prunes && automated.In("prune").Node == nil || !heals && automated.In("selfHeal").Node == nil) {
		a.List(a.cluster, importer.Note{Position: a.At("spec", "syncPolicy", "automated"), Effect: importer.Dropped,
			Subject: importer.Subject(a.Node),
			Field:   policy.Path, Message: "it lacks automated prune or selfHeal, while " + repairs})
	}
	for _, option := range policy.Items("syncOptions") {
		option.TakeIf("CreateNamespace=false", "ServerSideApply=true", "PruneLast=true", "ApplyOutOfSyncOnly=true",
			"RespectIgnoreDifferences=true", "SkipDryRunOnMissingResource=true", "FailOnSharedResource=true")
		if option.TakeIf("CreateNamespace=true") {
			metadata := importer.Map("name", a.namespace,
				"labels", policy.Take("managedNamespaceMetadata", "labels"), "annotations", policy.Take("managedNamespaceMetadata", "annotations"))
			namespace = importer.Map("apiVersion", "v1", "kind", "Namespace", "metadata", metadata)
		}
	}
	return namespace
}

// ignoredFields returns the rules that have JSON pointers. Argo CD's group and kind take *, and Slipway's targets are patterns.
func (a *application) ignoredFields() (rules []v1.IgnoreRule) {
	for _, rule := range a.Items("spec", "ignoreDifferences") {
		pattern := func(key string) string {
			return strings.ReplaceAll(regexp.QuoteMeta(rule.Text(key)), `\*`, ".*")
		}
		target := v1.PatchTarget{Group: pattern("group"), Kind: pattern("kind"), Name: pattern("name")}
		if namespace := pattern("namespace"); namespace != a.namespace { // An object may leave that one out.
			target.Namespace = namespace
		}
		paths := rule.Texts("jsonPointers")
		if paths != nil {
			rules = append(rules, v1.IgnoreRule{Target: target, Paths: paths})
		}
	}
	return rules
}

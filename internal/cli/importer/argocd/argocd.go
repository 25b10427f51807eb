// Package argocd imports a repository of Argo CD. It follows Applications and ApplicationSets as Argo CD would, and
// makes a unit of each chart that they install and of their other manifests.
package argocd

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/internal/cli/importer/repository"
)

// inCluster is Argo CD's name for the cluster that it runs in.
const inCluster = "in-cluster"

var mention = regexp.MustCompile(`(?s)argoproj\.io/v1alpha1.*kind["']?: *["']?Application(?:Set)?\b|` +
	`kind["']?: *["']?Application(?:Set)?\b.*argoproj\.io/v1alpha1`)

// Detect reports whether a repository has Applications or ApplicationSets.
func Detect(tree *repository.Tree) bool { return len(tree.Mentions(".", mention)) > 0 }

func isArgo(node *v1.Node, kinds ...string) bool {
	return importer.APIGroup(node) == "argoproj.io" && slices.Contains(kinds, node.TextOf("kind"))
}

func isApplication(node *v1.Node) bool { return isArgo(node, "Application", "ApplicationSet") }

// Import adds the Applications of a repository to a fleet. Each entry is one Argo CD, named after the cluster that it
// runs in. Without entries, those are the folders under clusters/, or else the whole repository.
func Import(fleet *importer.Fleet, checkouts *repository.Checkouts, entries []repository.Entry) {
	tree := checkouts.Own
	if entries == nil {
		dirs := slices.DeleteFunc(tree.ClusterFolders(), func(dir string) bool { return findRoots(tree, dir) == nil })
		entries = repository.NameEntries(dirs)
	}
	if entries == nil {
		entries = []repository.Entry{{Cluster: inCluster, Dir: "."}}
	}
	roots := make([][]root, len(entries))
	for i, entry := range entries {
		roots[i] = outermost(fleet, checkouts, findRoots(tree, entry.Dir))
	}
	tree.ForgetReads()
	clusters := destinations{}
	for _, entry := range entries {
		clusters[entry.Cluster] = entry.Cluster
	}
	for i, entry := range entries {
		r := newReader(fleet, checkouts, entry.Cluster)
		r.clusters = clusters
		for _, found := range roots[i] {
			r.readRoot(found)
		}
		r.listLoose()
	}
	tree.ListUnreached(fleet, mention, isApplication)
}

// root is a file, a kustomization or a chart that gives Applications, and that someone may have applied by hand.
type root struct {
	path string
	// files are those that hold the Applications.
	files []string
}

func findRoots(tree *repository.Tree, dir string) (roots []root) {
	files := tree.Mentions(".", mention)
	reached := map[string]bool{}
	var kustomizations []root
	for _, name := range tree.Names(dir) {
		if tree.KustomizationIn(path.Dir(name)) != name {
			continue
		}
		own := tree.Reach(path.Dir(name))
		for _, file := range own {
			reached[file] = reached[file] || file != name
		}
		if slices.ContainsFunc(own, func(file string) bool { return slices.Contains(files, file) }) {
			kustomizations = append(kustomizations, root{path.Dir(name), []string{name}})
		}
	}
	roots = slices.DeleteFunc(kustomizations, func(k root) bool { return reached[k.files[0]] })
	for _, name := range files {
		if !repository.Holds(dir, name) || reached[name] {
			continue
		}
		found := root{name, []string{name}}
		chart, _, inTemplates := strings.Cut("./"+name, "/templates/")
		if inTemplates && tree.IsFile(path.Join(chart, "Chart.yaml")) {
			found.path = path.Clean(chart)
		}
		if !slices.ContainsFunc(roots, func(other root) bool { return other.path == found.path }) {
			roots = append(roots, found)
		}
	}
	if len(roots) == 0 {
		return nil
	}
	return roots
}

// outermost leaves out the roots that an Application of another leads to, since that may give them other settings.
func outermost(fleet *importer.Fleet, checkouts *repository.Checkouts, roots []root) []root {
	claimOwnURL(fleet, checkouts, roots)
	leadsTo := make([]map[int]bool, len(roots))
	for i, from := range roots {
		checkouts.Own.ForgetReads()
		newReader(&importer.Fleet{}, checkouts, inCluster).readRoot(from)
		leadsTo[i] = map[int]bool{}
		for j, to := range roots {
			leadsTo[i][j] = i != j && checkouts.Own.Reads(to.files[0]) > 0
		}
	}
	var outer []root
	for j, candidate := range roots {
		isInner := false
		for i := range roots {
			isInner = isInner || leadsTo[i][j] && (!leadsTo[j][i] || i < j)
		}
		if !isInner {
			outer = append(outer, candidate)
		}
	}
	return outer
}

// claimOwnURL finds the repository's address where Git does not tell it, as in a copy or a fork: it is the one whose
// paths are most often there.
func claimOwnURL(fleet *importer.Fleet, checkouts *repository.Checkouts, roots []root) {
	votes := map[string][]*v1.Node{}
	for _, found := range roots {
		objects, _ := newReader(&importer.Fleet{}, checkouts, inCluster).objectsOf(found) // It is read again, and that reports the mistake.
		for _, object := range objects {
			for _, source := range object.Walk() {
				address := source.Get("repoURL")
				if !address.Scalar() || source.TextOf("chart") != "" {
					continue
				}
				if checkouts.IsOwn(address.Text) {
					return
				}
				_, _, err := checkouts.Find(address.Text, "")
				if err != nil && hasPathOf(checkouts.Own, source, object) {
					votes[address.Text] = append(votes[address.Text], address)
				}
			}
		}
	}
	if len(votes) == 0 {
		return
	}
	best := slices.MaxFunc(slices.Sorted(maps.Keys(votes)), func(a, b string) int { return cmp.Compare(len(votes[a]), len(votes[b])) })
	checkouts.Claim(best)
	fleet.List("", importer.Note{Position: votes[best][0].At, Effect: importer.NotNeeded, Field: "repoURL",
		Message: importer.WithoutCredentials(best) + " is taken to be this repository, which has its paths"})
}

// hasPathOf reports whether a repository has what a source or a generator names, up to the first wildcard or parameter.
func hasPathOf(tree *repository.Tree, source, application *v1.Node) bool {
	named := []string{source.TextOf("path")}
	for _, item := range slices.Concat(source.Get("directories").Children(), source.Get("files").Children()) {
		named = append(named, item.TextOf("path"))
	}
	for _, node := range application.Walk() {
		file, isRef := strings.CutPrefix(node.Text, "$"+source.TextOf("ref")+"/")
		if isRef {
			named = append(named, file)
		}
	}
	return slices.ContainsFunc(named, func(name string) bool {
		if i := strings.IndexAny(name, "*{"); i >= 0 {
			name = path.Dir(name[:i] + "x")
		}
		name = path.Join(".", name)
		return name != "." && (tree.IsDir(name) || tree.IsFile(name))
	})
}

// reader follows the Applications of one Argo CD.
type reader struct {
	*importer.Fleet
	*repository.Checkouts
	// host is the cluster that it runs in.
	host     string
	clusters destinations
	seen     map[string]*v1.Node
	// loose are the other objects of the roots. applied has the positions of the objects that Applications apply.
	loose   []*v1.Node
	applied map[v1.Position]bool
}

func newReader(fleet *importer.Fleet, checkouts *repository.Checkouts, host string) *reader {
	return &reader{Fleet: fleet, Checkouts: checkouts, host: host, clusters: destinations{},
		seen: map[string]*v1.Node{}, applied: map[v1.Position]bool{}}
}

func (r *reader) objectsOf(found root) ([]*v1.Node, error) {
	switch {
	case r.Own.IsFile(found.path):
		documents, err := r.Own.Documents(found.path)
		return repository.OpenLists(documents), err
	case r.Own.KustomizationIn(found.path) != "":
		built, err := r.Kustomize(r.Own, found.path, nil)
		return built.Objects, err
	}
	chart, err := r.Own.Chart(found.path)
	if err != nil {
		return nil, err
	}
	return render(&importer.Release{Name: chart.Name, Namespace: "argocd", Chart: chart})
}

func (r *reader) readRoot(found root) {
	objects, err := r.objectsOf(found)
	if err != nil {
		r.List("", importer.Note{Position: v1.Position{File: r.Own.Shown(found.files[0]), Line: 1}, Effect: importer.NotImported,
			Message: err.Error()})
	}
	manifests, _ := r.readApplications(objects, nil)
	r.loose = append(r.loose, manifests...)
}

func (r *reader) listLoose() {
	for _, object := range r.loose {
		if !r.applied[object.At] {
			r.Skip("", object, "it stands beside Applications, but none of them applies it")
		}
	}
}

// readApplications reads the Applications among some objects, and returns the other objects and the Applications' units.
// Each waits for those of the sync wave before its own.
func (r *reader) readApplications(objects []*v1.Node, inherited []doubt) (manifests []*v1.Node, units []*importer.Unit) {
	byWave := map[int][]*v1.Node{}
	for _, object := range objects {
		switch {
		case isApplication(object):
			byWave[waveOf(object)] = append(byWave[waveOf(object)], object)
		case isArgo(object, "AppProject"):
			r.List("", importer.Note{Position: object.At, Effect: importer.Dropped, Subject: importer.Subject(object),
				Message: "Slipway has no projects; limit people with workspaces and roles for one add-on, and times with a RolloutPolicy"})
		default:
			manifests = append(manifests, object)
		}
	}
	earlier := map[string][]*importer.Unit{}
	for _, wave := range slices.Sorted(maps.Keys(byWave)) {
		own := map[string][]*importer.Unit{}
		for _, object := range byWave[wave] {
			for _, u := range r.readOnce(object, inherited) {
				u.DependsOn = append(u.DependsOn, earlier[u.Cluster]...)
				own[u.Cluster] = append(own[u.Cluster], u)
				units = append(units, u)
			}
		}
		maps.Copy(earlier, own)
	}
	return manifests, units
}

// readOnce returns the units of an Application or an ApplicationSet, unless one of that name has been read.
func (r *reader) readOnce(object *v1.Node, inherited []doubt) []*importer.Unit {
	const maxApplications = 10_000
	key := object.TextOf("kind") + " " + cmp.Or(object.TextOf("metadata", "namespace"), "argocd") + "/" + object.TextOf("metadata", "name")
	first := r.seen[key]
	switch {
	case first != nil && !importer.Equal(first.Get("spec"), object.Get("spec")):
		r.Skip("", object, "another of that name is at %s; "+
			"if they are for two clusters, name each one's folder with --cluster NAME=PATH", first.At)
	case first != nil:
	case len(r.seen) >= maxApplications:
		r.Skip("", object, "the repository exceeds the limit of %d Applications", maxApplications)
	case object.TextOf("kind") == "ApplicationSet":
		r.seen[key] = object
		return r.readSet(object, inherited)
	default:
		r.seen[key] = object
		return r.readApplication(object, inherited)
	}
	return nil
}

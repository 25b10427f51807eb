package argocd

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/internal/cli/importer/repository"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

func (a *application) readSource(source importer.Fields) error {
	address := source.Text("repoURL")
	switch {
	case source.In("plugin").Node != nil:
		return fmt.Errorf("%s.plugin renders it; write what that prints as a template", source.Path)
	case source.In("chart").IsSet():
		if !strings.Contains(address, "://") {
			address = "oci://" + address
		}
		chart := importer.Chart{Repo: address, Name: source.Text("chart"), Version: cmp.Or(source.Text("targetRevision"), "*")}
		if strings.HasPrefix(address, "oci://") {
			chart = importer.OCIChart(strings.TrimRight(address, "/")+"/"+chart.Name, chart.Version)
		}
		return a.readHelm(source, chart, nil, "")
	case strings.HasPrefix(address, "oci://") && source.In("helm").Node != nil:
		source.In("path").TakeIf(".")
		return a.readHelm(source, importer.OCIChart(address, cmp.Or(source.Text("targetRevision"), "*")), nil, "")
	case source.Text("ref") != "" && !source.In("path").IsSet():
		source.Take("targetRevision")
		return nil
	}
	files, err := a.checkout(source)
	if err != nil {
		return err
	}
	dir, err := repository.Join(".", source.Text("path"))
	if err != nil {
		return err
	}
	if !files.IsDir(dir) {
		return fmt.Errorf("the repository has no folder %s", v1.QuoteText(dir))
	}
	source, err = a.withOverrides(source, files, dir)
	if err != nil {
		return err
	}
	return a.readFolder(source, files, dir)
}

func (a *application) checkout(source importer.Fields) (*repository.Tree, error) {
	files, otherRef, err := a.Find(source.Text("repoURL"), source.Text("targetRevision"))
	if otherRef != "" {
		a.doubt(source.In("targetRevision"), otherRef)
	}
	return files, err
}

// withOverrides merges the folder's .argocd-source files into a source.
func (a *application) withOverrides(source importer.Fields, files *repository.Tree, dir string) (importer.Fields, error) {
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + a.name + ".yaml"} {
		if !files.IsFile(path.Join(dir, name)) {
			continue
		}
		overrides, err := files.Values(path.Join(dir, name))
		if err != nil {
			return source, err
		}
		// It is changed in place, so that what is not taken from the overrides is listed too.
		*source.Node = *importer.Merge(source.Node, overrides.Without("repoURL", "path", "chart", "targetRevision"))
	}
	return source, nil
}

func (a *application) readFolder(source importer.Fields, files *repository.Tree, dir string) error {
	has := func(key string) bool { return source.In(key).Node != nil }
	isExplicit := has("helm") || has("kustomize") || source.In("directory").IsSet()
	switch {
	case has("helm") || !isExplicit && files.IsFile(path.Join(dir, "Chart.yaml")):
		chart, err := files.Chart(dir)
		if err != nil {
			return err
		}
		return a.readHelm(source, chart, files, dir)
	case has("kustomize") || !isExplicit && files.KustomizationIn(dir) != "":
		return a.readKustomization(source.In("kustomize"), files, dir)
	}
	return a.readDirectory(source.In("directory"), files, dir)
}

func (a *application) readDirectory(settings importer.Fields, files *repository.Tree, dir string) error {
	recurse := settings.Bool("recurse")
	include, err := glob.Compile(cmp.Or(settings.Text("include"), "*"))
	if err != nil {
		return fmt.Errorf("directory.include: %w", err)
	}
	exclude, err := glob.Compile(cmp.Or(settings.Text("exclude"), "/"))
	if err != nil {
		return fmt.Errorf("directory.exclude: %w", err)
	}
	for _, name := range files.Names(dir) {
		inner := repository.Relative(dir, name)
		if !recurse && path.Dir(inner) != "." || !include.Match(inner) || exclude.Match(inner) {
			continue
		}
		if path.Ext(name) == ".jsonnet" {
			return fmt.Errorf("%s is Jsonnet; write what that prints as a template", files.Shown(name))
		}
		text := files.Peek(name)
		if !repository.IsYAML(name) && path.Ext(name) != ".json" || strings.Contains(text, "+argocd:skip-file-rendering") {
			continue
		}
		documents, err := files.Documents(name)
		isOtherFile := text != "" && !strings.Contains(text, "apiVersion")
		if err != nil && !isOtherFile {
			return err
		}
		for _, object := range repository.OpenLists(documents) {
			if object.TextOf("kind") != "" {
				a.objects = append(a.objects, object)
			}
		}
	}
	return nil
}

// imageOverride matches [OLD=]NAME[:TAG][@DIGEST].
var imageOverride = regexp.MustCompile(`^(?:([^=]+)=)?((?:[^/@]+/)*[^/:@]+)(?::([^@]+))?(?:@(.+))?$`)

// readKustomization edits the folder's kustomization as Argo CD does with kustomize edit, and builds it.
func (a *application) readKustomization(settings importer.Fields, files *repository.Tree, dir string) error {
	if files.KustomizationIn(dir) == "" {
		return fmt.Errorf("%s has no kustomization.yaml", v1.QuoteText(dir))
	}
	own, err := files.Kustomization(dir)
	if err != nil {
		return err
	}
	file := files.AddComponents(own, dir, settings)
	for _, key := range []string{"namePrefix", "nameSuffix", "namespace"} {
		if settings.In(key).IsSet() {
			file = file.With(key, settings.Take(key))
		}
	}
	for _, image := range settings.Texts("images") {
		parts := imageOverride.FindStringSubmatch(a.expand(image))
		if parts == nil {
			return fmt.Errorf("kustomize.images: %s is not an image", v1.QuoteText(image))
		}
		name := cmp.Or(parts[1], parts[2])
		file = repository.SetNamed(file, "images", name, func(*v1.Node) *v1.Node {
			return importer.Map("name", name, "newName", parts[2], "newTag", parts[3], "digest", parts[4])
		})
	}
	for _, replica := range settings.Items("replicas") {
		count := &v1.Node{Kind: v1.NumberNode, Text: replica.Text("count")}
		if _, isNumber := tree.ParseNumber(count.Text); !isNumber {
			return fmt.Errorf("%s.count is not a number", replica.Path)
		}
		file = repository.SetNamed(file, "replicas", replica.Text("name"), func(old *v1.Node) *v1.Node { return old.With("count", count) })
	}
	file = repository.Append(a.withCommonMetadata(file, settings), "patches", settings.Take("patches").Children()...)
	if importer.Equal(file, own) {
		file = nil
	}
	built, err := a.Kustomize(files, dir, file)
	a.objects = append(a.objects, built.Objects...)
	a.overlay = built.Overlay
	return err
}

func (a *application) withCommonMetadata(file *v1.Node, settings importer.Fields) *v1.Node {
	settings.Take("forceCommonLabels") // Without these, Argo CD fails where a key is there already.
	settings.Take("forceCommonAnnotations")
	expand := func(n *v1.Node) { n.Text = a.expand(n.Text) }
	labels := settings.Take("commonLabels").Copy(expand)
	withoutSelector := settings.Bool("labelWithoutSelector")
	inTemplates := settings.Bool("labelIncludeTemplates")
	if labels != nil && withoutSelector {
		file = repository.Append(file, "labels", importer.Map("pairs", labels, "includeTemplates", inTemplates))
	} else if labels != nil {
		file = importer.Merge(file, importer.Map("commonLabels", labels))
	}
	annotations := settings.Take("commonAnnotations")
	if settings.Bool("commonAnnotationsEnvsubst") {
		annotations = annotations.Copy(expand)
	}
	return importer.Merge(file, importer.Map("commonAnnotations", annotations))
}

// expand replaces the variables of Argo CD's build environment. Any other variable is empty there.
func (a *application) expand(text string) string {
	source := a.sources[0].Node
	known := map[string]string{
		"$": "$", "ARGOCD_APP_NAME": a.name, "ARGOCD_APP_NAMESPACE": a.namespace, "ARGOCD_APP_PROJECT_NAME": a.Node.TextOf("spec", "project"),
		"ARGOCD_APP_SOURCE_PATH": source.TextOf("path"), "ARGOCD_APP_SOURCE_REPO_URL": source.TextOf("repoURL"),
		"ARGOCD_APP_SOURCE_TARGET_REVISION": source.TextOf("targetRevision"),
	}
	return os.Expand(text, func(name string) string {
		if slices.ContainsFunc([]string{"ARGOCD_APP_REVISION", "KUBE_"}, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			a.doubts = append(a.doubts, doubt{at: source.At,
				message: "only Argo CD knows $" + name + "; write a value in its place"})
			return "${" + name + "}"
		}
		return known[name]
	})
}

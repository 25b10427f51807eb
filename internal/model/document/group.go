package document

import (
	"encoding/base64"
	"io/fs"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// checkManifests checks where a group's objects come from, and where they go.
func checkManifests(g v1.Group) (problems v1.Problems) {
	refuse := func(wrong bool, key, format string, args ...any) {
		if wrong {
			problems.Add(g.At(key), key, format, args...)
		}
	}
	given := slices.DeleteFunc([]string{"dir", "files", "kustomize", "chart", "file", "body"}, func(key string) bool {
		return g.Node.Get(key).Absent()
	})
	if len(given) > 1 && slices.Contains([]string{"dir", "files", "kustomize"}, given[0]) {
		refuse(true, given[0], "a group takes only one of a body or file, a dir or files, kustomize and chart; give each a group of its own")
	} else {
		refuse(g.Dir != "", "dir", "the folder %s was not read; its manifests must be sent as files", problem.Quote(g.Dir))
	}
	refuse(g.Exclude != nil && g.Dir == "", "exclude", "exclude goes with dir")
	refuse(g.Namespace != "" && g.Chart != nil, "namespace", "a chart's namespace goes under chart")
	refuse(g.Namespace != "" && len(validation.IsDNS1123Label(g.Namespace)) > 0,
		"namespace", "%s is not a namespace; use at most 63 lower-case letters, digits and -", problem.Quote(g.Namespace))
	problems.Merge(checkPaths(g.Node.Get("files")))
	if g.Kustomize != nil {
		problems.Merge(checkKustomization(g.Kustomize))
	}
	return problems
}

func checkKustomization(k *v1.Kustomization) (problems v1.Problems) {
	if k.Dir != "" && len(k.Files)+len(k.BinaryFiles) == 0 {
		problems.Add(k.At("dir"), "dir", "the folder %s was not read; what its kustomization reaches must be sent as files", problem.Quote(k.Dir))
	}
	for _, key := range []string{"files", "binaryFiles", "links"} {
		problems.Merge(checkPaths(k.Node.Get(key)))
	}
	for _, file := range k.Node.Get("binaryFiles").Children() {
		if _, err := base64.StdEncoding.DecodeString(file.Text); err != nil {
			problems.Add(file.At, "binaryFiles", "binaryFiles: %s is not in base64", problem.Quote(file.Key))
		}
		if k.Node.Get("files", file.Key) != nil {
			problems.Add(file.At, "binaryFiles", "%s is in both files and binaryFiles", problem.Quote(file.Key))
		}
	}
	return problems
}

// checkPaths checks the keys of a map of files.
func checkPaths(files *v1.Node) (problems v1.Problems) {
	if !files.Is(v1.MapNode) {
		return nil
	}
	for _, file := range files.Items {
		if !fs.ValidPath(file.Key) || file.Key == "." || strings.Contains(file.Key, "\x00") {
			problems.Add(file.At, files.Key, "%s: %s is not a path within a folder", files.Key, problem.Quote(file.Key))
		}
	}
	return problems
}

package folder_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/folder"
	"github.com/slipway-fleet/slipway/internal/kube/kustomizer"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
)

// files are by their paths. A text that starts with "-> " makes a symbolic link.
type files map[string]string

const overlayGroup = "{name: g, kustomize: {dir: k}}"

// documentsWith returns a template with some groups, which are on line 2, and a cluster of it.
func documentsWith(groups string) string {
	return "{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: t}, spec: {version: 1, groups: [\n" + groups + "]}}\n---\n" +
		"{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: a}, spec: {template: {name: t, version: 1}}}\n"
}

func configMap(name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {a: b}\n", name)
}

// write returns a fleet's folder with the files, which may also lie beside it.
func (all files) write(t *testing.T, groups string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "fleet")
	write := func(name, text string) {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(text, "-> "); isLink && err == nil {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(text), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	write("t.yaml", documentsWith(groups))
	for name, text := range all {
		write(name, text)
	}
	return dir
}

// renderNodes returns the objects of the first cluster.
func renderNodes(t *testing.T, nodes []*v1.Node) (objects []any, problems v1.Problems) {
	t.Helper()
	set, problems := document.Decode(nodes)
	fleet := render.Prepare(set, render.Stored{}, render.Environment{Kustomize: kustomizer.New().Builder(t.Context())})
	problems.Merge(fleet.Problems())
	if problems.Failed() || len(fleet.Clusters) == 0 {
		return nil, problems
	}
	rendered, found := fleet.Clusters[0].Render(t.Context())
	if rendered == nil {
		return nil, found
	}
	for _, object := range revision.Objects(rendered.Groups) {
		var decoded any
		if err := json.Unmarshal(object.JSON, &decoded); err != nil {
			t.Fatal(err)
		}
		objects = append(objects, decoded)
	}
	return objects, problems
}

// renderFolder returns the errors with paths that start at the folder.
func renderFolder(t *testing.T, dir string) (objects []any, errors string) {
	t.Helper()
	nodes, problems := folder.Read([]string{dir}, nil)
	objects, more := renderNodes(t, nodes)
	return objects, strings.ReplaceAll(append(problems, more...).Errors().Sorted().Error(), dir+"/", "")
}

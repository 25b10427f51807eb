package document

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// checkHidden refuses the ciphertext of SOPS anywhere in a document, and a token that stands for no secret.
func checkHidden(doc *v1.Node) (problems v1.Problems) {
	checked := map[*v1.Node]bool{doc.Get("status"): true}
	for _, owner := range hidden.Owners(doc.Get("spec")) {
		texts := textsOf(owner)
		problems.Merge(hidden.Check(owner.Get("secrets"), texts))
		for _, text := range slices.Concat(texts, owner.Get("kustomize", "binaryFiles").Children(), owner.Get("module", "files").Children()) {
			checked[text] = true
			if !KeepsEncrypted(owner) {
				problems.Merge(hidden.CheckManifests(text))
			}
		}
		checked[owner.Get("chart", "archive")] = true // Rendering checks what the chart makes of its files.
	}
	if doc.TextOf("kind") == "Secret" {
		for _, text := range doc.Get("stringData").Children() {
			checked[text] = true
			problems.Merge(hidden.CheckManifests(text))
		}
	}
	var visit func(node *v1.Node, key string)
	visit = func(node *v1.Node, key string) {
		if hidden.IsCiphertext(node.Text) && !checked[node] {
			problems.Add(node.At, key, "%s: %s", key, hidden.NotAValue)
		}
		for _, item := range node.Items {
			switch {
			case len(item.Items) > 0 && checked[item]:
			case item.Key == "" || item.Key == "value":
				visit(item, key)
			default:
				visit(item, item.Key)
			}
		}
	}
	visit(doc, "")
	return problems
}

// textsOf returns the manifests of a group, a section or a patch.
func textsOf(owner *v1.Node) []*v1.Node {
	texts := []*v1.Node{owner.Get("body"), owner.Get("patch")}
	texts = slices.Concat(texts, owner.Get("files").Children(), owner.Get("kustomize", "files").Children())
	return slices.DeleteFunc(texts, (*v1.Node).Absent)
}

// KeepsEncrypted reports whether the files of a group or a section are to stay as SOPS has written them.
func KeepsEncrypted(owner *v1.Node) bool {
	keeps, _ := tree.ParseBool(owner.TextOf("keepEncrypted"))
	return keeps
}

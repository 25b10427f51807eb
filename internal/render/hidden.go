package render

import (
	"encoding/json"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
	"github.com/slipway-fleet/slipway/internal/render/chart"
	"github.com/slipway-fleet/slipway/internal/render/engine"
	"github.com/slipway-fleet/slipway/internal/render/kustomize"
)

// fillSecrets puts what SOPS has hidden into the documents that a body has printed.
func fillSecrets(secrets *hidden.Filler, documents []engine.Document) (problems v1.Problems) {
	for i, doc := range documents {
		var mistakes v1.Problems
		documents[i].Root, mistakes = secrets.Fill(doc.Root)
		for _, p := range mistakes {
			p.Position = doc.Locate(p.Position)
			problems = append(problems, p)
		}
	}
	return problems
}

// fillBuilt does the same for the objects of a kustomization.
func fillBuilt(secrets *hidden.Filler, objects []kustomize.Object) (problems v1.Problems) {
	for i, object := range objects {
		root, mistakes := secrets.Fill(object.Root)
		problems.Merge(mistakes)
		if root != object.Root {
			objects[i].Root, objects[i].JSON = root, nil
		}
	}
	return problems
}

// secretsText is a group's secrets as a part of a digest. Offline, its text is the same for any.
func secretsText(group v1.Group) string {
	if len(group.Secrets) == 0 {
		return ""
	}
	text, _ := json.Marshal(group.Secrets) // Documents hold only what JSON can.
	return string(text)
}

// checkChartCiphertext refuses what a chart has copied from an encrypted file of its own. Other groups are checked as their documents are read.
// A cluster that has the chart already is not blocked.
func (c renderer) checkChartCiphertext(group section, objects []chart.Object) {
	released := c.Prior.Installed() && c.Prior.Template == c.Spec.Template && document.Same(c.Prior.Groups, c.Spec.Groups)
	if released || group.keepsEncrypted {
		return
	}
	for _, o := range objects {
		kind := o.Root.TextOf("kind")
		if kind == "CustomResourceDefinition" || hidden.DecryptsInCluster(kind) {
			continue
		}
		if found := hidden.FindCiphertext(o.Root); found != nil {
			c.out.problems.Add(o.Locate(found.At), "chart", "in %s: %s", group.Name, hidden.NotAManifest)
			return
		}
	}
}

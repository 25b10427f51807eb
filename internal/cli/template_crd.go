package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/agent"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/operator/crd"
	"github.com/slipway-fleet/slipway/internal/render"
)

func templateCRDCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "crd -f PATH [NAME]",
		Short: "Print the CRD of each template that has spec.api",
		Long: `Print the CRD of each template that has spec.api, or of one, from documents or resources. Version N of a template is API version vN,
with the form under spec.values. The operator installs the same, with its webhook's own address and certificate.`,
		Example: `  slipway template crd -f fleet`,
		Args:    arguments(0, 1),
	}
	files := addFiles(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(files.paths) == 0 {
			return errNoFiles
		}
		nodes, problems := readDocuments(cmd, pinAny, files.paths)
		set, unread := document.Decode(formsAmong(nodes))
		fleet := render.Prepare(set, render.Stored{}, render.Environment{})
		if err := conclude(cmd, slices.Concat(problems, unread, fleet.Problems())); err != nil {
			return err
		}
		var versions []crd.Published
		for _, doc := range set.Templates {
			if len(args) == 0 || args[0] == doc.Metadata.Name {
				versions = append(versions, crd.Published{TemplateDocument: doc})
			}
		}
		apis := crd.APIs(versions)
		if len(apis) == 0 {
			return errors.New("no such template has an API; give one spec.api: {group: fleet.example.org, kind: EdgeCluster}")
		}
		for _, api := range apis {
			fmt.Fprintln(cmd.OutOrStdout(), "---")
			if err := printYAML(
				cmd.OutOrStdout(),
				crd.WithWebhook(api.CRD(nil, false), crd.Service(agent.Namespace, document.APIResource(api.TemplateAPI).String())),
			); err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

// formsAmong returns the templates, and the catalogs without their records, less what only a resource has.
func formsAmong(nodes []*v1.Node) (forms []*v1.Node) {
	for _, node := range nodes {
		info, _ := v1.LookupKind(node.TextOf("kind"))
		if info.Kind == v1.KindTemplate || info.Kind == v1.KindCatalog {
			metadata := node.Get("metadata").Without("namespace", "annotations").With("name", node.Get("spec", "name"))
			forms = append(forms, node.With("metadata", metadata).With("spec", node.Get("spec").Without("name", "records")))
		}
	}
	return forms
}

package v1

// Group is a section of manifests for the agent. They come from one of a body, a folder, a kustomization and a chart.
type Group struct {
	Section
	Dir       string            `json:"dir,omitempty" doc:"A folder of manifests, relative to this document. Each YAML or JSON file in and below it is a body."`
	Exclude   []string          `json:"exclude,omitempty" doc:"What to leave out of dir, as patterns of .gitignore."`
	Files     map[string]string `json:"files,omitempty" doc:"Bodies by their paths, as the client sends a dir."`
	Kustomize *Kustomization    `json:"kustomize,omitempty" doc:"A kustomization, which gives the objects that kubectl kustomize prints."`
	Namespace string            `json:"namespace,omitempty" doc:"For the objects that name none, unless their kind is cluster-scoped. A chart has its own."`
	Chart     *Chart            `json:"chart,omitempty" doc:"A Helm chart. The body is then its values, and the group's name that of the release."`
	Mode      string            `json:"mode,omitempty" enum:"sync,once,report" doc:"sync keeps objects as declared; once only creates them; report only shows differences."`
	DependsOn []string          `json:"dependsOn,omitempty" doc:"Groups that must be applied and healthy first."`
}

// Kustomization is a kustomize base or overlay. The client adds the files that it reaches. No part of it is a template.
type Kustomization struct {
	Source `json:"-"`

	Dir         string            `json:"dir" required:"true" doc:"The folder that holds the kustomization file: relative to this document, or among files if those are given."`
	Files       map[string]string `json:"files,omitempty" doc:"The text files that it reaches, by their paths, as the client sends them."`
	BinaryFiles map[string]string `json:"binaryFiles,omitempty" doc:"The other files that it reaches, in base64."`
	Links       map[string]string `json:"links,omitempty" doc:"For each path that it names through a symbolic link, the path that this leads to."`
}

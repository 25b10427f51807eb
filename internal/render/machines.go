package render

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// Machines is what a spec remembers of what its revision asks of a driver.
type Machines struct {
	// Engine is the driver, unless that is kubeadm.
	Engine string `json:"engine,omitempty"`
	// Version is that of Kubernetes, if it is known. kubeadm's stays until the template asks for another.
	Version string `json:"version"`
	// Digest names all that the driver reads. A release that leaves it alone starts no task.
	Digest string `json:"digest"`
}

// Driver returns the name of the one that has the machines.
func (m Machines) Driver() string {
	if m.Digest == "" {
		return v1.DriverAttach
	}
	return cmp.Or(m.Engine, v1.DriverKubeadm)
}

func (v *Version) driver() string {
	return cmp.Or(v.Document.Spec.Infrastructure.Driver, v1.DriverAttach)
}

// HasMachines reports whether a driver builds the cluster.
func (c *Cluster) HasMachines() bool {
	return c.Version != nil && c.Version.driver() != v1.DriverAttach
}

// settings returns the profile's, as the cluster has them.
func (c renderer) settings() *v1.Node {
	return c.snapshot.Settings.Copy(func(n *v1.Node) { n.At = v1.Position{File: "profile " + c.Spec.Profile.Of()} })
}

// infrastructure renders the driver's sections.
func (c renderer) infrastructure() (sections []v1.ObjectGroup) {
	for i, s := range c.Version.infrastructure {
		if c.out.Exhausted() || c.out.overflowed {
			break
		}
		documents := c.out.execute(s)
		module := c.Version.Document.Spec.Infrastructure.Sections[i].Module
		if module != nil {
			sections = append(sections, c.out.module(s.ObjectGroup, module, documents))
			continue
		}
		if c.Version.driver() == v1.DriverClusterAPI {
			documents = c.fill(documents)
		}
		sections = append(sections, c.out.section(s.ObjectGroup, documents, false))
	}
	return sections
}

// fill completes Cluster API's objects before they are patched, so that plans and patches see what is applied.
func (c renderer) fill(documents []engine.Document) (filled []engine.Document) {
	settings := c.settings()
	for _, doc := range documents {
		for _, root := range objectsIn(doc.Root) {
			var problems v1.Problems
			doc.Root, problems = blueprint.Fill(root, settings, c.Spec.Name)
			c.out.problems.Merge(problems)
			filled = append(filled, doc)
		}
	}
	return filled
}

// module renders a module with its variables. A patch can reach only those.
func (b *builder) module(s v1.ObjectGroup, module *v1.Module, documents []engine.Document) v1.ObjectGroup {
	wrap := func(kind string, spec *v1.Node) *v1.Node {
		return tree.From(v1.Header{APIVersion: v1.APIVersion, Kind: kind, Metadata: v1.Metadata{Name: s.Name}}, spec.At).With("spec", spec).Sorted()
	}
	if len(documents) > 1 {
		b.report(
			documents[1],
			v1.ObjectID{},
			v1.NewProblem(documents[1].Root.At, "", "the body of a module's section is one map of variables; other documents need a section of their own"),
		)
	}
	if len(documents) == 0 {
		documents, _ = engine.Verbatim(source(nil, "{}", s.Name)).Execute(&engine.Render{}, nil)
	}
	doc, variables := b.patch(documents[0], wrap(blueprint.VariablesKind, documents[0].Root))
	b.report(doc, v1.ObjectID{}, blueprint.CheckVariables(module, variables.Get("spec"))...)
	for _, root := range []*v1.Node{wrap(blueprint.ModuleKind, tree.From(module, v1.Position{})), variables} {
		object, ok := b.object(doc, root, nil, false)
		if ok {
			s.Objects = append(s.Objects, object)
		}
	}
	return s
}

// addMachines works out what the driver is to build, so that it never renders or merges anything itself.
func (c renderer) addMachines(result *revision.Revision) {
	if !c.HasMachines() || c.out.problems.Failed() {
		return
	}
	in := blueprint.Input{Cluster: c.Spec.Name, At: c.at, Documents: c.out.forDriver, Settings: c.settings()}
	machines := Machines{Engine: c.Version.driver()}
	var problems v1.Problems
	switch machines.Engine {
	case v1.DriverKubeadm:
		machines.Engine = ""
		result.Blueprint, machines.Version, problems = c.blueprint(in)
	case v1.DriverClusterAPI:
		machines.Version, problems = blueprint.CheckClusterAPI(in)
	case v1.DriverOpenTofu:
		if c.Version.Document.Spec.Infrastructure.Module() == nil { // Offline its sections render all the same.
			problems = v1.Problems{{Position: c.at, Warning: c.fleet.env.Drivers == nil, Message: "the opentofu driver needs a section with a module"}}
		} else if in.Documents != nil { // Without any, the module makes a managed cluster.
			in.ModuleKey = maps.Collect(c.variables())["dc_sshPrivateKey"]
			result.Blueprint, machines.Version, problems = c.blueprint(in)
		}
	}
	c.out.problems.Merge(problems)
	if !problems.Failed() {
		machines.Digest = c.machinesDigest(machines, result)
		c.Spec.Machines = machines
	}
}

func (c renderer) machinesDigest(machines Machines, result *revision.Revision) string {
	read := slices.Clone(result.Blueprint)
	for section, object := range revision.Objects(result.Infrastructure) {
		if machines.Engine != "" && section.Name != revision.PlatformSection {
			read = append(read, object.JSON...)
		}
	}
	return c.fleet.env.Key.Digest(read)
}

// nameTemplates names Cluster API's templates after their content. The profile's manifests may refer to them, so it comes after those.
func (c renderer) nameTemplates(ctx context.Context, result *revision.Revision) {
	if c.Spec.Machines.Engine != v1.DriverClusterAPI || c.out.problems.Failed() {
		return
	}
	var released *revision.Revision
	read := c.fleet.Stored.Released
	if read != nil && c.Prior != nil {
		var err error
		if released, err = read(ctx, c.Spec.Name); err != nil {
			c.out.problems.Add(c.at, "", "read the released revision: %v", err)
			return
		}
	}
	blueprint.NameTemplates(result.Infrastructure, cmp.Or(released, &revision.Revision{}).Infrastructure, c.fleet.env.Key)
	c.Spec.Machines.Digest = c.machinesDigest(c.Spec.Machines, result)
}

// CheckNewMachines returns why kubeadm would not create the machines of a revision, which may be nil.
func (c *Cluster) CheckNewMachines(rendered *revision.Revision) (problems v1.Problems) {
	if rendered == nil || c.Spec.Machines.Driver() != v1.DriverKubeadm {
		return nil
	}
	wanted, _ := blueprint.Parse(rendered.Blueprint) // Render has written it.
	for _, why := range blueprint.Refusals(nil, wanted) {
		problems.Add(c.at, "", "%s", why)
	}
	return problems.Of(c.Spec.Name)
}

func (c renderer) blueprint(in blueprint.Input) (text json.RawMessage, version string, problems v1.Problems) {
	if c.Prior != nil {
		in.Pinned = c.Prior.Machines.Version
	}
	read, problems := blueprint.Read(in)
	text, _ = json.Marshal(read) // It was read from JSON.
	return text, read.Version, problems
}

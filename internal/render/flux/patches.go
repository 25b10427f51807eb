package flux

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/patch"
)

// placedPatch is one document of an entry in spec.kustomize.patches.
type placedPatch struct {
	*patch.Patch
	content *v1.Node
	target  *v1.PatchTarget
	at      v1.Position
	field   string
}

func (p placedPatch) problem(warning bool, format string, args ...any) v1.Problem {
	return v1.Problem{
		Message: p.field + ": " + fmt.Sprintf(format, args...), Position: p.at, Field: p.field, Warning: warning,
	}
}

func (in *Instance) readPatches(read Reader) (problems v1.Problems) {
	for i, entry := range in.Kustomize.Patches {
		p := placedPatch{
			target: entry.Target, at: entry.At("patch"), field: fmt.Sprintf("spec.kustomize.patches[%d]", i),
		}
		documents, mistakes := read(entry.Patch)
		for _, mistake := range mistakes {
			problems = append(problems, p.problem(false, "%s", mistake.Message))
		}
		if documents == nil && mistakes == nil && entry.Patch != "" {
			problems = append(problems, p.problem(false, "the patch is empty"))
		}
		for _, content := range documents {
			p.content = content
			if content.Is(v1.StringNode) {
				problems = append(problems,
					p.problem(false,
						"the patch is only text; a printed value stays text, so write the patch out under patch: |, with values or toYaml in it"))
				continue
			}
			var err error
			if p.Patch, err = patch.New(content, p.target); err != nil {
				problems = append(problems, p.problem(false, "%v", err))
				continue
			}
			in.patches = append(in.patches, p)
		}
	}
	return problems
}

// patched holds the objects after an instance's patches, and for each patch whether it matched and why it failed.
type patched struct {
	objects, deleted []Object
	matched          []bool
	failures         []string
}

// selectedBy reports whether a target selects the object, by its name or by the one that it has in the release.
func (o Object) selectedBy(target patch.Target) (bool, error) {
	if o.Root == nil {
		return false, nil
	}
	matches, err := target.Matches(o.Root)
	if matches || err != nil || o.released == "" {
		return matches, err
	}
	return target.Matches(o.Root.Set(tree.Text(o.released), "metadata", "name"))
}

func (in *Instance) patch(objects []Object) patched {
	result := patched{matched: make([]bool, len(in.patches)), failures: make([]string, len(in.patches))}
	for _, o := range objects {
		original := o.Root
		for i, p := range in.patches {
			selected, err := o.selectedBy(p.Target)
			if err != nil {
				result.matched[i] = true
				result.failures[i] = err.Error()
			}
			if !selected {
				continue
			}
			result.matched[i] = true
			root, err := p.Apply(o.Root)
			if err == nil {
				err = checkContainers(root)
			}
			if err != nil {
				failure := fmt.Sprintf("patch %s %s: %v", o.Root.TextOf("kind"), nameOf(o.Root), err)
				result.failures[i] = cmp.Or(result.failures[i], failure)
				continue
			}
			if !slices.Equal(argsOf(root), argsOf(o.Root)) {
				o.argsBy = i + 1
			}
			o.Root = root
			o.patchedBy = i + 1
		}
		if o.Root != nil {
			result.objects = append(result.objects, o)
		} else {
			o.Root = original
			result.deleted = append(result.deleted, o)
		}
	}
	return result
}

// checkContainers detects a patch with a wrong container name, which adds a container instead of changing one.
func checkContainers(object *v1.Node) error {
	for _, container := range object.Get("spec", "template", "spec", "containers").Children() {
		if container.Get("image") == nil && !container.Secret {
			return errors.New("it adds a container with no image; that of a controller is named manager")
		}
	}
	return nil
}

// patchProblems only warns of a target that matches nothing, since one list of patches serves clusters with different
// components.
func (in *Instance) patchProblems(shared, own patched) (problems v1.Problems) {
	for i, p := range in.patches {
		if failure := cmp.Or(shared.failures[i], own.failures[i]); failure != "" {
			problems = append(problems, p.problem(false, "%s", failure))
		} else if !shared.matched[i] && !own.matched[i] {
			problems = append(problems,
				p.problem(p.target != nil, "the patch matches no object; fix its target, or remove it"))
		}
	}
	return problems
}

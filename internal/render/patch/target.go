package patch

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/pattern"
)

// Target selects objects.
type Target struct {
	// patterns are for the parts of identity, in its order.
	patterns            [5]*pattern.Pattern
	labels, annotations labels.Selector
}

// identity returns an object's group, version, kind, namespace and name.
func identity(object *v1.Node) [5]string {
	group, version, grouped := strings.Cut(object.TextOf("apiVersion"), "/")
	if !grouped {
		group, version = "", group
	}
	return [5]string{
		group, version, object.TextOf("kind"), object.TextOf("metadata", "namespace"),
		object.TextOf("metadata", "name"),
	}
}

func targetOf(content *v1.Node) (*v1.PatchTarget, error) {
	id := identity(content)
	if id[2] == "" || id[4] == "" {
		return nil, errors.New("a patch needs a target, or the kind and metadata.name of its object")
	}
	quote := regexp.QuoteMeta
	return &v1.PatchTarget{Group: quote(id[0]), Kind: quote(id[2]), Namespace: quote(id[3]), Name: quote(id[4])}, nil
}

// NewTarget compiles a target.
func NewTarget(written v1.PatchTarget) (t Target, err error) {
	for i, source := range [5]string{written.Group, written.Version, written.Kind, written.Namespace, written.Name} {
		t.patterns[i], err = pattern.Compile("^(?:" + cmp.Or(source, ".*") + ")$")
		if errors.Is(err, pattern.ErrTooLarge) {
			return t, fmt.Errorf("target: %w", err)
		}
		if err != nil {
			return t, fmt.Errorf("target: %q is not a regular expression", source)
		}
	}
	if t.labels, err = labels.Parse(written.LabelSelector); err != nil {
		return t, fmt.Errorf("target: labelSelector: %w", err)
	}
	if t.annotations, err = labels.Parse(written.AnnotationSelector); err != nil {
		return t, fmt.Errorf("target: annotationSelector: %w", err)
	}
	return t, nil
}

// Matches reports whether the target selects an object. It fails only if a pattern exceeds its limit.
func (t Target) Matches(object *v1.Node) (bool, error) {
	id := identity(object)
	id[3] = cmp.Or(id[3], "default")
	for i, part := range id {
		matches, err := t.patterns[i].Match(part)
		if err != nil {
			return false, fmt.Errorf("target: %w", err)
		}
		if !matches {
			return false, nil
		}
	}
	set := func(key string) labels.Set {
		set := labels.Set{}
		for _, item := range object.Get("metadata", key).Children() {
			set[item.Key] = item.Text
		}
		return set
	}
	return t.labels.Matches(set("labels")) && t.annotations.Matches(set("annotations")), nil
}

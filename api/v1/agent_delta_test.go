package v1_test

import (
	"reflect"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// release returns a valid one. Each object is written as NAME=JSON, or as NAME if it is left out.
func release(revision, base string, objects ...string) *v1.Release {
	group := v1.ObjectGroup{Name: "main"}
	for _, written := range objects {
		name, text, sent := strings.Cut(written, "=")
		object := v1.Object{ObjectID: v1.ObjectID{Kind: "ConfigMap", Name: name}}
		if sent {
			object.JSON = []byte(text)
		}
		group.Objects = append(group.Objects, object)
	}
	r := &v1.Release{ReleaseID: v1.ReleaseID{Number: 2}, UUID: "u", Revision: revision, Base: base, Groups: []v1.ObjectGroup{group}}
	r.Checksum = r.ComputeChecksum()
	return r
}

func TestADeltaAssemblesToTheWholeRelease(t *testing.T) {
	t.Parallel()
	held := map[string]v1.Release{"": *release("r1", "", "a=1", "b=1", "gone=1"), "dns": *release("d1", "", "a=7")}
	delta := release("r2", "r1", "new=2", "b=2", "a")
	delta.Addons = []v1.AddonRelease{{Name: "dns", Release: release("d2", "d1", "a", "b=8")}, {Name: "unchanged"}}
	want := release("r2", "", "new=2", "b=2", "a=1")
	want.Addons = []v1.AddonRelease{{Name: "dns", Release: release("d2", "", "a=7", "b=8")}, {Name: "unchanged"}}

	got, err := delta.Assemble(held)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if err := delta.Validate(); err != nil {
		t.Errorf("the delta has been changed: %v", err)
	}
}

func TestADeltaThatDoesNotFitIsRefused(t *testing.T) {
	t.Parallel()
	damaged := release("r1", "", "a=1")
	damaged.Groups[0].Objects[0].JSON = []byte("9")
	for name, test := range map[string]struct {
		held *v1.Release
		want string
	}{
		"nothing is held":  {&v1.Release{}, "does not hold"},
		"another revision": {release("r0", "", "a=1"), "does not hold"},
		"a damaged object": {damaged, "do not match their checksum"},
		"a missing object": {release("r1", "", "b=1"), "leaves out ConfigMap a"},
	} {
		got, err := release("r2", "r1", "a").Assemble(map[string]v1.Release{"": *test.held})
		if got != nil || err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestTheChecksumOfADeltaCoversWhatItLeavesOut(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(*v1.Release){
		"another base":   func(r *v1.Release) { r.Base = "r0" },
		"no base":        func(r *v1.Release) { r.Base = "" },
		"another object": func(r *v1.Release) { r.Groups[0].Objects[0].Name = "b" },
		"no object":      func(r *v1.Release) { r.Groups[0].Objects = nil },
	} {
		delta := release("r2", "r1", "a")
		damage(delta)
		if delta.Validate() == nil {
			t.Errorf("a delta with %s is valid", name)
		}
	}
}

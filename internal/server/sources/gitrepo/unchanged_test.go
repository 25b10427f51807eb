package gitrepo_test

import (
	"slices"
	"testing"
)

func TestAFileIsUnchangedOnlyIfNeitherBranchHasTouchedIt(t *testing.T) {
	t.Parallel()
	withEachServer(t, func(o *origin) {
		o.commit(files{"dir/same": "1", "ours": "1", "theirs": "1", "link": "-> theirs"})
		o.git("branch", "head")
		base := o.commit(files{"ours": "2"})
		o.git("switch", "head")
		head := o.commit(files{"theirs": "2", "new": "1"})
		paths, err := o.open().Unchanged(o.Context(), base, head)
		o.must(err)
		if !slices.Equal(paths, []string{"dir/same"}) {
			o.Errorf("got %v", paths)
		}
	})
}

package gitrepo_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-fleet/slipway/internal/server/sources/gitrepo"
)

func TestACheckoutHasTheCommitsFiles(t *testing.T) {
	t.Parallel()
	o := newOrigin(t)
	text := noise(5000) // Git sends one of the two as a delta.
	want := files{"a/b/ü c.yaml": text, "a/similar": text + "more", "link": "-> a/b", "dangling": "-> ../gone", ".hidden": "\x00\r\n"}
	first := o.commit(want)
	o.git("update-index", "--add", "--cacheinfo", "160000,"+first+",vendor/lib")
	o.git("commit", "--message=Add a submodule")
	dir := t.TempDir() + "/new"
	o.must(o.open().Checkout(t.Context(), o.git("rev-parse", "HEAD"), dir))
	want["vendor/lib/.git"] = ""
	if diff := cmp.Diff(want, o.read(dir)); diff != "" {
		t.Error(diff)
	}
}

// tree stores a tree without Git's checks. Its arguments are pairs of "MODE NAME" and a SHA.
func (o *origin) tree(entries ...string) string {
	var text strings.Builder
	for entry := range slices.Chunk(entries, 2) {
		hash, err := hex.DecodeString(entry[1])
		o.must(err)
		fmt.Fprintf(&text, "%s\x00%s", entry[0], hash)
	}
	return o.run(text.String(), "git", "hash-object", "-w", "-t", "tree", "--literally", "--stdin")
}

func (o *origin) blob(text string) string { return o.run(text, "git", "hash-object", "-w", "--stdin") }

// repeat returns a tree that holds another ten times on each level.
func (o *origin) repeat(tree string, levels int) string {
	for range levels {
		var entries []string
		for i := range 10 {
			entries = append(entries, fmt.Sprint("40000 ", i), tree)
		}
		tree = o.tree(entries...)
	}
	return tree
}

func TestAnUnsafeOrHugeTreeIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	t.Parallel()
	o := newOrigin(t)
	blob := o.blob("..")
	folder := o.tree("100644 a", blob)
	repo := o.open()
	for want, tree := range map[string]string{
		`".." is unsafe`:                     o.tree("40000 ..", folder),
		`"a/.GIT" is unsafe`:                 o.tree("40000 a", o.tree("40000 .GIT", folder)),
		`"up/a" is unsafe`:                   o.tree("120000 up", blob, "100644 up/a", blob),
		`"up" is unsafe: the commit has it`:  o.tree("120000 up", blob, "40000 up", folder),
		"exceeds the limit of 50000 files":   o.repeat(folder, 12),
		"limit of 50000 files or folders":    o.repeat(o.tree(), 12),
		"exceeds the limit of 256 MiB":       o.repeat(o.tree("100644 a", o.blob(strings.Repeat("0", 300_000))), 3),
		"exceeds the limit of 1024 bytes or": o.tree("100644 "+strings.Repeat("a", 1025), blob),
	} {
		sha, dir := o.git("commit-tree", "-m", "Change", tree), t.TempDir()
		o.git("update-ref", "refs/heads/main", sha)
		o.refuses(repo.Checkout(t.Context(), sha, dir), want)
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			t.Errorf("%s: it has written %v", want, entries)
		}
	}
}

func TestAMergeAgreesWithGit(t *testing.T) {
	t.Parallel()
	lines := func(letters string) string { return strings.Join(strings.Split(letters, ""), "\n") + "\n" }
	start := files{"f": lines("abcdefgh"), "g": lines("12345")}
	cases := map[string][2]files{
		"other files":          {{"new": "1", "g": ""}, {"f": "2", "dir/new": "3"}},
		"other lines":          {{"f": lines("Abcdefh")}, {"f": lines("abcDDefghi")}},
		"the same edit":        {{"f": lines("aBcdefgh"), "g": ""}, {"f": lines("aBcdefGh"), "g": ""}},
		"a rename and an edit": {{"f": lines("Abcdefgh")}, {"f": "", "moved": start["f"]}},
		"the same line":        {{"f": lines("aXcdefgh"), "g": "1"}, {"f": lines("aYcdefgh"), "g": "2"}},
		"adjacent lines":       {{"f": lines("aBcdefgh")}, {"f": lines("abCdefgh")}},
		"two insertions":       {{"f": lines("abcdefghX")}, {"f": lines("abcdefghY")}},
		"a deletion":           {{"f": ""}, {"f": lines("Abcdefgh")}},
		"two additions":        {{"new": "1"}, {"new": "2"}},
		"a file and a folder":  {{"new": "1"}, {"new/a": "2"}},
	}
	withEachServer(t, func(o *origin) {
		root := o.commit(start)
		for name, sides := range cases {
			o.git("switch", "--force-create", "head", root)
			head := o.commit(sides[1])
			o.git("switch", "--force-create", "main", root)
			o.commit(sides[0])
			base, dir := o.extend(12), o.TempDir()
			err := o.open().CheckoutMerge(o.Context(), base, head, dir)
			conflict, _ := errors.AsType[*gitrepo.ConflictError](err)
			if o.command("", "git", "merge", "--no-edit", "head").Run() != nil {
				if conflict == nil || !slices.Equal(conflict.Files, slices.Sorted(maps.Keys(sides[0]))) {
					o.Errorf("%s: Git has a conflict, and this %v", name, err)
				}
				o.git("reset", "--hard")
			} else if diff := cmp.Diff(o.read(o.dir), o.read(dir)); err != nil || diff != "" {
				o.Errorf("%s: %v: %s", name, err, diff)
			}
		}
	})
}

func TestAMergeStartsWhereTheBranchLastTookTheBase(t *testing.T) {
	t.Parallel()
	withEachServer(t, func(o *origin) {
		o.commit(files{"a": "1"})
		o.git("branch", "head")
		o.commit(files{"a": "2"})
		o.git("switch", "head")
		o.commit(files{"b": "1"})
		o.git("merge", "--no-edit", "main")
		head := o.extend(15)
		o.git("switch", "main")
		base, dir := o.commit(files{"a": "1"}), o.TempDir()
		o.must(o.open().CheckoutMerge(o.Context(), base, head, dir))
		if diff := cmp.Diff(files{"a": "1", "b": "1"}, o.read(dir)); diff != "" {
			o.Error(diff)
		}
		o.git("switch", "--orphan", "unrelated")
		o.refuses(o.open().CheckoutMerge(o.Context(), base, o.commit(files{"c": "1"}), o.TempDir()), "no commit in common")
	})
}

package gitrepo_test

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/slipway-fleet/slipway/internal/server/sources/gitrepo"
)

// noise does not compress to less than half of its size.
func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text() + "\n")
	}
	return text.String()
}

func TestSinceAgreesWithGit(t *testing.T) {
	t.Parallel()
	withEachServer(t, func(o *origin) {
		root := o.commit(files{"a": "1"})
		o.git("switch", "--create", "dropped")
		dropped := o.commit(files{"dropped": "1"})
		o.git("switch", "--create", "side", root)
		side := o.commit(files{"b": "1"})
		o.git("switch", "main")
		far := o.commit(files{"a": "2"})
		near := o.extend(30)
		o.git("merge", "--no-edit", "side")
		tip := o.commit(files{"a": "3"})
		for _, old := range []string{tip, near, far, side, root} {
			got, descends, err := o.open().Since(o.Context(), old, tip)
			want := strings.Fields(o.git("rev-list", "--first-parent", old+".."+tip))
			if err != nil || !descends || !slices.Equal(got, want) {
				o.Errorf("since %s: got %v, %v, %v, want %v", old, got, descends, err, want)
			}
		}
		for _, old := range []string{"", dropped, strings.Repeat("1", 40)} {
			got, descends, err := o.open().Since(o.Context(), old, tip)
			if err != nil || descends || !slices.Equal(got, []string{tip}) {
				o.Errorf("since %q: %v, %v, %v", old, got, descends, err)
			}
		}
		if _, descends, err := o.open().Since(o.Context(), tip, side); descends || err != nil {
			o.Errorf("a branch that was reset: %v, %v", descends, err)
		}
	})
}

func TestAnAncestorBeyondTheLimitCountsAsAForcePush(t *testing.T) {
	t.Parallel()
	o := newOrigin(t)
	root := o.commit(files{"a": "1"})
	if _, descends, err := o.open().Since(t.Context(), root, o.extend(gitrepo.MaxHistory+1)); descends || err != nil {
		t.Error(descends, err)
	}
}

func TestANewCommitDownloadsItsFilesOnceAndNotTheHistory(t *testing.T) {
	t.Parallel()
	withEachServer(t, func(o *origin) {
		o.commit(files{"gone": noise(1 << 20)})
		o.commit(files{"gone": "", "kept": noise(100_000)})
		old := o.extend(20)
		tip := o.commit(files{"a": "1"})
		repo := o.open()
		_, err := repo.Commit(o.Context(), tip)
		o.must(err)
		_, _, err = repo.Since(o.Context(), old, tip)
		o.must(err)
		o.must(repo.Checkout(o.Context(), tip, o.TempDir()))
		if o.requests.Load() != 2 {
			o.Errorf("%d requests for one commit", o.requests.Load())
		}
		next := o.extend(3)
		_, _, err = repo.Since(o.Context(), old, next)
		o.must(err)
		dir := o.TempDir()
		o.must(repo.Checkout(o.Context(), next, dir))
		if o.bytes.Load() > 100_000 || len(o.read(dir)) != 2 {
			o.Errorf("%d bytes for %d files", o.bytes.Load(), len(o.read(dir)))
		}
	})
}

func TestACommitsTextIsValidAndBounded(t *testing.T) {
	t.Parallel()
	o := newOrigin(t)
	tree := o.git("rev-parse", o.commit(files{"a": "1"})+"^{tree}")
	text := "tree " + tree + "\nauthor D\xe9v \x1b <dev@example.org> 1 +0000\ncommitter A <a@example.org> 1 +0000\n\nFix\x00\n\n" + strings.Repeat("é", 2000)
	sha := o.run(text, "git", "hash-object", "-w", "-t", "commit", "--literally", "--stdin")
	o.git("update-ref", "refs/heads/main", sha)
	got, err := o.open().Commit(t.Context(), sha)
	o.must(err)
	if got.Author != "D\uFFFDv <dev@example.org>" || !strings.HasPrefix(got.Message, "Fix\n\né") || len(got.Message) != 999 || !utf8.ValidString(got.Message) {
		t.Errorf("%+v", got)
	}
}

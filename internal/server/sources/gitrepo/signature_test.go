package gitrepo_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/internal/server/sources/gitrepo"
)

// sshKey returns the file of a new private key, that key, and its public key.
func (o *origin) sshKey(kind string) (path, private, public string) {
	path = filepath.Join(o.TempDir(), "key")
	o.run("", "ssh-keygen", "-q", "-t", kind, "-N", "", "-f", path)
	saved, err := os.ReadFile(path)
	o.must(err)
	return path, string(saved), o.run("", "ssh-keygen", "-y", "-f", path)
}

func (o *origin) verify(sha string, keys ...string) error {
	o.git("update-ref", "refs/heads/main", sha)
	repo := o.open()
	_, err := repo.Commit(o.Context(), sha)
	o.must(err)
	return repo.Verify(sha, keys)
}

// rewrite returns a commit with a part of its text replaced.
func (o *origin) rewrite(sha, from, to string) string {
	return o.run(strings.Replace(o.git("cat-file", "commit", sha)+"\n", from, to, 1), "git", "hash-object", "-w", "-t", "commit", "--stdin")
}

func (o *origin) checkSignatures(signed, key, other string) {
	o.Helper()
	o.must(o.verify(signed, other, key))
	o.must(o.verify(signed, "\uFEFF"+strings.ReplaceAll(other+"\n"+key+"\n", "\n", "\r\n")))
	o.refuses(o.verify(signed, other), "not one of the signing keys")
	o.refuses(o.verify(signed), "not one of the signing keys")
	o.refuses(o.verify(o.rewrite(signed, "\nChange", "\nOther"), key), "a signature that is not valid")
	o.refuses(o.verify(o.rewrite(signed, "\ngpgsig", "\nunknown header\ngpgsig"), key), "a signature that is not valid")
	o.refuses(o.verify(o.commit(nil), key), "is not signed")
}

func TestSignaturesOfSSHAreVerified(t *testing.T) {
	t.Parallel()
	o := newOrigin(t)
	path, private, public := o.sshKey("ed25519")
	otherPath, _, other := o.sshKey("rsa")
	o.git("config", "gpg.format", "ssh")
	o.checkSignatures(o.commit(files{"a": "1"}, "-S"+path), public, other)
	o.must(o.verify(o.commit(nil, "-S"+otherPath), other))

	unsigned := o.commit(nil)
	for namespace, valid := range map[string]bool{"git": true, "file": false} {
		signature := o.run(o.git("cat-file", "commit", unsigned)+"\n", "ssh-keygen", "-Y", "sign", "-n", namespace, "-f", path)
		signed := o.rewrite(unsigned, "\n\n", "\ngpgsig "+strings.ReplaceAll(signature, "\n", "\n ")+"\n\n")
		if err := o.verify(signed, public); (err == nil) != valid {
			t.Errorf("the namespace %s: %v", namespace, err)
		}
	}
	o.refuses(gitrepo.CheckSigningKey(private), "this is a private key")
	for _, text := range []string{"", "hunter2", `valid-before="20200101" ` + public, "-----BEGIN PGP PUBLIC KEY BLOCK-----\n"} {
		o.refuses(gitrepo.CheckSigningKey(text), "must be a public key")
	}
}

func TestSignaturesOfOpenPGPAreVerified(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("gpg"); err != nil {
		t.Skip("this needs gpg")
	}
	o := newOrigin(t)
	defer o.run("", "gpgconf", "--kill", "gpg-agent") // It is the one of this test's home folder.
	newKey := func(email string) string {
		o.run("", "gpg", "--batch", "--passphrase=", "--quick-generate-key", email, "ed25519")
		return o.run("", "gpg", "--export", "--armor", email)
	}
	key, other := newKey("dev@example.org"), newKey("other@example.org")
	signed := o.commit(files{"a": "1"}, "-Sdev@example.org")
	o.checkSignatures(signed, key, other)

	fingerprint := o.git("log", "-1", "--format=%GF", signed)
	revocation, err := os.ReadFile(filepath.Join(o.dir, ".git/.gnupg/openpgp-revocs.d", fingerprint+".rev"))
	o.must(err)
	o.run(strings.Replace(string(revocation), ":-----BEGIN", "-----BEGIN", 1), "gpg", "--batch", "--import")
	o.refuses(o.verify(signed, o.run("", "gpg", "--export", "--armor", fingerprint)), "expired or been revoked")
}

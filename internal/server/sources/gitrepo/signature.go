package gitrepo

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

const pgpKeyHeader = "-----BEGIN PGP PUBLIC KEY BLOCK-----"

var errNotSigningKey = errors.New("a signing key must be a public key, as gpg --export --armor prints it or as in an SSH key's .pub file")

// keyring holds the keys that may sign commits.
type keyring struct {
	pgp openpgp.EntityList
	ssh []ssh.PublicKey
}

// CheckSigningKey tells why a text is not one or more public keys of OpenPGP or of SSH. The error does not quote it.
func CheckSigningKey(text string) error { return new(keyring).add(text) }

func (k *keyring) add(text string) error {
	text = pasted(text)
	switch {
	case strings.Contains(text, "PRIVATE KEY"):
		return errors.New("this is a private key; give its public key")
	case strings.Contains(text, pgpKeyHeader):
		return k.addPGP(text)
	}
	return k.addSSH(text)
}

func (k *keyring) addPGP(text string) error {
	for _, block := range strings.Split(text, pgpKeyHeader)[1:] {
		entities, err := openpgp.ReadArmoredKeyRing(strings.NewReader(pgpKeyHeader + block))
		if err != nil || len(entities) == 0 {
			return errNotSigningKey
		}
		k.pgp = append(k.pgp, entities...)
	}
	return nil
}

// addSSH refuses options such as valid-before, which it would not enforce.
func (k *keyring) addSSH(text string) error {
	before := len(k.ssh)
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
		if _, isCertificate := key.(*ssh.Certificate); err != nil || len(options) > 0 || isCertificate {
			return errNotSigningKey
		}
		k.ssh = append(k.ssh, key)
	}
	if len(k.ssh) == before {
		return errNotSigningKey
	}
	return nil
}

// Verify returns nil only if one of the keys has signed a commit. Commit or Since must have returned that commit before.
func (r *Repo) Verify(sha string, keys []string) error {
	var trusted keyring
	for i, text := range keys {
		if err := trusted.add(text); err != nil {
			return fmt.Errorf("signing key %d: %w", i+1, err)
		}
	}
	hash, err := parseSHA(sha)
	if err != nil {
		return err
	}
	commit, err := r.commit(hash)
	if err != nil {
		return err
	}
	var unsigned plumbing.MemoryObject
	if err := commit.EncodeWithoutSignature(&unsigned); err != nil {
		return fmt.Errorf("read commit %s: %w", short(hash), err)
	}
	payload, _ := unsigned.Reader() // It is in memory.
	if err := trusted.verify(payload, commit.PGPSignature); err != nil {
		return fmt.Errorf("commit %s %w", short(hash), err)
	}
	return nil
}

var errBadSignature = errors.New("has a signature that is not valid")

// verify returns an error that continues a sentence about the commit.
func (k *keyring) verify(payload io.Reader, signature string) error {
	switch {
	case signature == "":
		return errors.New("is not signed")
	case strings.HasPrefix(signature, "-----BEGIN SSH SIGNATURE-----"):
		return k.verifySSH(payload, signature)
	case strings.HasPrefix(signature, "-----BEGIN PGP SIGNATURE-----"):
		return k.verifyPGP(payload, signature)
	}
	return errors.New("has a signature that is neither of OpenPGP nor of SSH")
}

func (k *keyring) verifySSH(payload io.Reader, armored string) error {
	signature, err := sshsig.Unarmor([]byte(armored))
	if err != nil {
		return errBadSignature
	}
	i := slices.IndexFunc(k.ssh, func(key ssh.PublicKey) bool { return bytes.Equal(key.Marshal(), signature.PublicKey.Marshal()) })
	if i < 0 {
		return fmt.Errorf("is signed by the SSH key %s, which is not one of the signing keys", ssh.FingerprintSHA256(signature.PublicKey))
	}
	if sshsig.Verify(payload, signature, k.ssh[i], signature.HashAlgorithm, "git") != nil {
		return errBadSignature
	}
	return nil
}

func (k *keyring) verifyPGP(payload io.Reader, armored string) error {
	_, err := openpgp.CheckArmoredDetachedSignature(k.pgp, payload, strings.NewReader(armored), nil)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, pgperrors.ErrUnknownIssuer):
		return errors.New("is signed by an OpenPGP key that is not one of the signing keys")
	case errors.Is(err, pgperrors.ErrKeyExpired) || errors.Is(err, pgperrors.ErrKeyRevoked):
		return errors.New("is signed by an OpenPGP key that has expired or been revoked")
	}
	return errBadSignature
}

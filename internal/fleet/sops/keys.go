package sops

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// maxRecipients bounds the work for one file.
const maxRecipients = 1000

// Keys are the age keys that may open a file.
type Keys struct {
	identities []age.Identity
	// flaws tell of the keys that could not be read. They matter only if the others do not fit.
	flaws []string
	// advice tells where a key goes.
	advice string
}

// SourceKeys returns those of a Git source, in the form of a keys.txt.
func SourceKeys(text string) *Keys {
	k := &Keys{advice: "give the source its key as spec.ageKey"}
	k.add("spec.ageKey", []byte(text))
	return k
}

// UserKeys returns those in SOPS_AGE_KEY, in the file SOPS_AGE_KEY_FILE and in the user's keys.txt, as sops finds them.
func UserKeys() *Keys {
	k := &Keys{advice: "put its key in SOPS_AGE_KEY, or in the file that SOPS_AGE_KEY_FILE names"}
	k.add("SOPS_AGE_KEY", []byte(os.Getenv("SOPS_AGE_KEY")))
	if path := os.Getenv("SOPS_AGE_KEY_FILE"); path != "" {
		saved, err := os.ReadFile(path)
		if pathError, ok := errors.AsType[*fs.PathError](err); ok { // Not with the path: it may be a key by mistake.
			k.flaws = append(k.flaws, fmt.Sprintf("SOPS_AGE_KEY_FILE cannot be read: %v", pathError.Err))
		}
		k.add("SOPS_AGE_KEY_FILE", saved)
	}

	dir := os.Getenv("XDG_CONFIG_HOME") // It counts on macOS too.
	if dir == "" {
		dir, _ = os.UserConfigDir() // A user without a home has no such file.
	}
	if dir == "" {
		return k
	}
	path := filepath.Join(dir, "sops", "age", "keys.txt")
	k.advice += ", or in " + path
	saved, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		k.flaws = append(k.flaws, err.Error())
	}
	k.add(path, saved)
	return k
}

func (k *Keys) add(origin string, saved []byte) {
	text, problems := document.Text(origin, saved)
	unusable := problems != nil
	for line := range strings.Lines(string(text)) {
		keys, _, _ := strings.Cut(line, "#")
		for word := range strings.FieldsSeq(keys) {
			identities, err := age.ParseIdentities(strings.NewReader(word))
			k.identities = append(k.identities, identities...)
			unusable = unusable || err != nil
		}
	}
	if unusable {
		k.flaws = append(k.flaws, origin+" holds something other than AGE-SECRET-KEY-…; SSH keys, plugins and passphrases are not supported")
	}
}

// dataKey returns the key of a file's values.
func (k *Keys) dataKey(metadata *v1.Node) ([]byte, error) {
	groups := metadata.Get("key_groups").Children()
	if len(groups) == 0 {
		groups = []*v1.Node{metadata}
	}
	var shares [][]byte
	var missing []string
	tried := 0
	for _, group := range groups {
		entries := group.Get("age").Children()
		tried += len(entries)
		if tried > maxRecipients {
			return nil, fmt.Errorf("the file's recipients exceed the limit of %d", maxRecipients)
		}
		share, err := k.openAny(entries)
		if err != nil {
			return nil, err
		}
		if share != nil {
			shares = append(shares, share)
			continue
		}
		for _, entry := range entries {
			missing = append(missing, problem.Printable(entry.TextOf("recipient")))
		}
	}

	threshold, _ := strconv.Atoi(metadata.TextOf("shamir_threshold")) // Without one, all groups are needed.
	if threshold < 2 || len(groups) == 1 {
		threshold = len(groups)
	}
	switch {
	case len(shares) < threshold:
		return nil, k.explain(groups, missing, len(shares), threshold)
	case len(groups) == 1:
		return shares[0], nil
	}
	return combine(shares), nil
}

// openAny returns nil if no key fits.
func (k *Keys) openAny(entries []*v1.Node) ([]byte, error) {
	const maxShareBytes = 64
	if len(k.identities) == 0 {
		return nil, nil
	}
	var damaged error
	for _, entry := range entries {
		opened, err := age.Decrypt(armor.NewReader(strings.NewReader(entry.TextOf("enc"))), k.identities...)
		var share []byte
		if err == nil {
			share, err = io.ReadAll(io.LimitReader(opened, maxShareBytes))
		}
		if err == nil {
			return share, nil
		}
		if _, isForOthers := errors.AsType[*age.NoIdentityMatchError](err); !isForOthers {
			damaged = fmt.Errorf("the key for %s is damaged: %s", problem.Printable(entry.TextOf("recipient")), wasEdited)
		}
	}
	return nil, damaged
}

// explain tells why too few of a file's key groups have opened.
func (k *Keys) explain(groups []*v1.Node, recipients []string, opened, threshold int) error {
	const maxNamed = 5
	if len(recipients) == 0 {
		return fmt.Errorf("SOPS has encrypted this file %s, and only age keys are supported; add an age recipient with sops updatekeys", otherKeys(groups))
	}
	named := strings.Join(recipients[:min(len(recipients), maxNamed)], ", ")
	if len(recipients) > maxNamed {
		named += fmt.Sprintf(" and %d more", len(recipients)-maxNamed)
	}
	why := "none of the age keys fits"
	switch {
	case opened > 0:
		why = fmt.Sprintf("the age keys open only %d of the %d key groups that it needs", opened, threshold)
	case len(k.identities) == 0:
		why = "there is no age key"
	}
	return fmt.Errorf("SOPS has encrypted this file for %s, and %s; %s", named, why, strings.Join(append(slices.Clone(k.flaws), k.advice), "; "))
}

func otherKeys(groups []*v1.Node) string {
	var names []string
	for _, kind := range [][2]string{
		{"pgp", "PGP"}, {"kms", "AWS KMS"}, {"gcp_kms", "GCP KMS"}, {"azure_kv", "Azure Key Vault"}, {"hc_vault", "Vault"}, {"hckms", "HuaweiCloud KMS"},
	} {
		if slices.ContainsFunc(groups, func(group *v1.Node) bool { return len(group.Get(kind[0]).Children()) > 0 }) {
			names = append(names, kind[1])
		}
	}
	if names == nil {
		return "for no known kind of key"
	}
	return "for " + strings.Join(names, " and ")
}

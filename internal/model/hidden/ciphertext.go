package hidden

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// CiphertextPrefix starts each value that SOPS has encrypted.
const CiphertextPrefix = "ENC[AES256_GCM,"

// NotAValue is the error of ciphertext where a value is wanted.
const NotAValue = "this is ciphertext of SOPS, not a value; give the value itself, or put it in a file, encrypt that whole file with sops, " +
	"and let the slipway command or a Git source read it"

// NotAManifest is the error of ciphertext in what would go to a cluster.
const NotAManifest = "this is ciphertext of SOPS, which would reach the cluster as it is; put the manifest or the values in a file, " +
	"encrypt that whole file with sops, and name it in the group; or set keepEncrypted on the group, if a controller decrypts it"

// valueStart is more than the prefix, which a policy that looks for ciphertext has too.
const valueStart = CiphertextPrefix + "data:"

// spellings are that, and what base64 makes of it at each of the three offsets that it can have.
var spellings = func() []string {
	all := []string{valueStart}
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString([]byte(strings.Repeat(" ", offset) + valueStart))
		// The first and the last character also depend on what stands beside it.
		all = append(all, encoded[(offset*8+5)/6:(offset+len(valueStart))*8/6])
	}
	return all
}()

// IsCiphertext reports whether a text holds a value that SOPS has encrypted, also in base64.
func IsCiphertext(text string) bool {
	return len(text) >= len(valueStart) && slices.ContainsFunc(spellings, func(s string) bool { return strings.Contains(text, s) })
}

// FindCiphertext returns the first scalar in a tree that IsCiphertext, or nil.
func FindCiphertext(node *v1.Node) *v1.Node {
	if node == nil || IsCiphertext(node.Text) {
		return node
	}
	for _, item := range node.Items {
		if found := FindCiphertext(item); found != nil {
			return found
		}
	}
	return nil
}

// DecryptsInCluster reports whether objects of a kind carry ciphertext for their controller.
func DecryptsInCluster(kind string) bool { return strings.HasSuffix(kind, "SopsSecret") }

var topKind = regexp.MustCompile(`(?m)^(?:kind|\s*"kind")\s*:\s*["']?(\w+)`)

// CheckManifests refuses the first ciphertext in each object of a body or a file. It passes over comments, and the kinds that DecryptsInCluster.
func CheckManifests(text *v1.Node) (problems v1.Problems) {
	if !IsCiphertext(text.Text) {
		return nil
	}
	for _, chunk := range tree.Split([]byte(text.Text)) {
		if kind := topKind.FindSubmatch(chunk.Text); kind != nil && DecryptsInCluster(string(kind[1])) {
			continue
		}
		offset := chunk.Offset
		for line := range strings.Lines(string(chunk.Text)) {
			if IsCiphertext(line) && !strings.HasPrefix(strings.TrimSpace(line), "#") {
				problems.Add(positionIn(text, offset), text.Key, NotAManifest)
				break
			}
			offset += len(line)
		}
	}
	return problems
}

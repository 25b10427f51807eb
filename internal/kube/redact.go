package kube

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

const (
	maxMessageBytes = 1000
	// minWordLength is the length from which a part of a secret is hidden on its own.
	minWordLength = 6
)

// Explain returns an error about an object as text that holds no secret. API
// servers and webhooks quote objects in every encoding, the live one as well as
// the desired, so if either holds a secret nothing that they say is passed on.
func Explain(object v1.Object, liveHoldsSecret bool, err error) string {
	if liveHoldsSecret || len(object.Hidden()) > 0 {
		return Redact(object, withoutValues(err))
	}
	return Redact(object, err.Error())
}

// withoutValues describes an API server's error by its reason and fields alone.
func withoutValues(err error) string {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err.Error()
	}
	text := fmt.Sprintf("the API server answers %d %s", status.ErrStatus.Code, status.ErrStatus.Reason)
	for _, cause := range causes(err) {
		text += fmt.Sprintf("; %s: %s", cause.Field, cause.Type)
	}
	return text + " (its message is withheld, since it may quote a secret)"
}

// Redact takes an object's secrets out of text, in each spelling that they are likely to have.
func Redact(object v1.Object, text string) string { return RedactAll([]v1.Object{object}, text) }

// RedactAll is Redact for the secrets of several objects.
func RedactAll(objects []v1.Object, text string) string {
	text = mask(objects, text)
	if len(text) > maxMessageBytes {
		text = strings.ToValidUTF8(text[:maxMessageBytes], "") + "…"
	}
	return text
}

// mask is RedactAll for a text of any length. The longest secrets go first, so that none breaks up another.
func mask(objects []v1.Object, text string) string {
	if text == "" {
		return ""
	}
	var secrets []string
	for _, object := range objects {
		secrets = append(secrets, spellings(object)...)
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	for _, secret := range slices.Compact(secrets) {
		text = strings.ReplaceAll(text, secret, "(hidden)")
	}
	return v1.RedactURLs(text)
}

// spellings returns an object's secrets in each encoding.
func spellings(object v1.Object) (secrets []string) {
	var root v1.Node
	hidden := object.Hidden()
	if len(hidden) == 0 || root.UnmarshalJSON(object.JSON) != nil {
		return nil
	}
	for pointer, node := range root.Walk() {
		if !slices.ContainsFunc(hidden, func(outer string) bool { return tree.Within(pointer, strings.TrimSuffix(outer, "/*")) }) {
			continue
		}
		texts := []string{node.Text}
		withinSecret := slices.ContainsFunc(object.Secrets, func(outer string) bool { return tree.Within(pointer, outer) })
		if withinSecret && !slices.Contains(hidden, pointer) { // Its key came from the secret too.
			texts = append(texts, node.Key)
		}
		decoded, err := base64.StdEncoding.DecodeString(node.Text)
		if err == nil && len(decoded) >= minWordLength {
			texts = append(texts, string(decoded))
		}
		for _, text := range texts {
			quoted := strconv.Quote(text)
			secrets = append(secrets, text, quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(text)))
			for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
				if len(word) >= minWordLength {
					secrets = append(secrets, word)
				}
			}
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}

package profile

import (
	"cmp"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/redact"
)

// Exposed knows the secrets of profiles that may have been stored or rendered as plain values: either before a template
// declared their key a password, or for a template version that still does not.
type Exposed struct {
	passwords Passwords
	profiles  []*v1.ProfileDocument
	// texts matches each such secret. It is nil if there are none.
	texts *regexp.Regexp
}

// HaveValues reports whether any of the states has values. If none has, FindExposed needs no templates.
func HaveValues(states map[string]*State) bool {
	for _, state := range states {
		if len(state.Values.Children()) > 0 {
			return true
		}
	}
	return false
}

// FindExposed finds the exposed secrets. It needs every template version that was ever published, the stored documents,
// and every state that profiles have had.
func FindExposed(
	templates map[v1.TemplateRef]*v1.TemplateDocument, documents []v1.StoredDocument, states map[string]*State,
) *Exposed {
	e := &Exposed{passwords: PasswordsOf(templates), profiles: document.Only[*v1.ProfileDocument](documents)}
	plain := map[string]bool{}
	for _, doc := range templates {
		for _, field := range doc.Spec.Parameters {
			plain[field.Key] = plain[field.Key] || !field.IsSecret()
		}
	}
	marked := Passwords{}
	for _, doc := range e.profiles {
		for _, value := range doc.Spec.Values.Children() {
			marked[value.Key] = marked[value.Key] || e.passwords.has(value)
		}
	}
	texts := map[string]bool{}
	for _, state := range states {
		for _, value := range state.Values.Children() {
			// A value that was only ever rendered as a password is masked already. Matching its text too would let
			// people test guesses.
			if plain[value.Key] && (e.passwords[value.Key] || marked[value.Key]) {
				addTexts(texts, value)
			}
		}
		for _, address := range addressesIn(state.Settings) {
			if redact.Address(address.Text) != v1.RedactURLs(address.Text) {
				texts[address.Text] = true
			}
		}
	}
	e.texts = matcher(texts)
	return e
}

// addTexts adds a scalar, or the scalars of a list. It skips references, which a form keeps secret, or else warns of.
func addTexts(texts map[string]bool, value *v1.Node) {
	if value.Scalar() && value.Text != "" {
		texts[value.Text] = true
	}
	if value.Is(v1.ListNode) {
		for _, item := range value.Items {
			addTexts(texts, item)
		}
	}
}

// matcher returns a pattern for the texts as they are, as JSON quotes them, and in base64. A short one matches only as
// a whole word.
func matcher(texts map[string]bool) *regexp.Regexp {
	const shortest = 6
	if len(texts) == 0 {
		return nil
	}
	word := regexp.MustCompile(`^\w+$`)
	var choices []string
	for _, text := range slices.SortedFunc(maps.Keys(texts), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		quoted := string(v1.AppendJSONString(nil, text))
		for _, spelling := range []string{text, quoted[1 : len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(text))} {
			choice := regexp.QuoteMeta(strings.ToValidUTF8(spelling, "\uFFFD"))
			if len(spelling) < shortest && word.MatchString(spelling) {
				choice = `\b` + choice + `\b`
			}
			choices = append(choices, choice)
		}
	}
	all, err := regexp.Compile(strings.Join(choices, "|"))
	if err != nil { // They are too large to look for, so everything is hidden.
		return regexp.MustCompile(`(?s).+`)
	}
	return all
}

// IsPassword reports whether any template takes a key as a password.
func (e *Exposed) IsPassword(key string) bool { return e.passwords[key] }

// Redact masks the exposed secrets in a text.
func (e *Exposed) Redact(text string) string {
	if e.texts == nil {
		return text
	}
	return e.texts.ReplaceAllLiteralString(text, "(hidden)")
}

// In reports whether a JSON value holds an exposed secret.
func (e *Exposed) In(value []byte) bool {
	var root v1.Node
	if e.texts == nil || root.UnmarshalJSON(value) != nil {
		return false
	}
	for _, node := range root.Walk() {
		if e.texts.MatchString(node.Text) || e.texts.MatchString(node.Key) {
			return true
		}
	}
	return false
}

// InEdit reports whether one side of an edit to a profile holds a secret. The label is the field's, as in values.token.
func (e *Exposed) InEdit(profile, label string, value []byte) bool {
	var root v1.Node
	if root.UnmarshalJSON(value) != nil || root.Absent() {
		return false
	}
	if label == "values" {
		return slices.ContainsFunc(root.Items, func(item *v1.Node) bool { return e.isSecret(profile, item.Key) })
	}
	if rest, isValue := strings.CutPrefix(label, "values."); isValue {
		return e.isSecret(profile, rest[:strings.IndexAny(rest+".", ".[")])
	}
	return e.In(value)
}

func (e *Exposed) isSecret(profile, key string) bool {
	return e.passwords[key] || slices.ContainsFunc(e.profiles, func(doc *v1.ProfileDocument) bool {
		value := doc.Spec.Values.Get(key)
		return doc.Metadata.Name == profile && value != nil && e.passwords.has(value)
	})
}

package folder_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/slipway-fleet/slipway/internal/fleet/folder"
)

// rewritten sets spec.version to 10 in the last document of a file.
func rewritten(t *testing.T, name, saved string) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
		t.Fatal(err)
	}
	documents, problems := folder.Read([]string{path}, nil)
	if problems != nil {
		t.Fatal(problems)
	}
	files, problems := folder.Rewrite([]folder.Edit{{Document: documents[len(documents)-1], Path: []string{"spec", "version"}, Text: "10"}})
	if problems != nil {
		return "", problems
	}
	return string(files[path]), nil
}

func TestAnEditChangesNoOtherByte(t *testing.T) {
	t.Parallel()
	utf16 := func(text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
	for name, text := range map[string]string{
		"block.yaml":  "# 9\nspec: {version: 9}\n---\n---\nkind: A\nspec:\n  other: 9\n\n  version:\n    @ # 9\n",
		"flow.yaml":   "{title: \"версия 9\", spec: {inner: {version: 9}, version: '@'}}",
		"anchor.yaml": "%YAML 1.2\n---\nspec: {version: &v9 @}\n",
		"list.json":   "{\"items\": [\n\t{\"kind\": \"A\", \"spec\": {\"version\": 9}}, {\"kind\": \"B\", \"spec\": {\"version\": @}}\n]}\n",
	} {
		for form, save := range map[string]func(string) string{
			"plain":  func(text string) string { return text },
			"CRLF":   func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
			"UTF-16": utf16,
		} {
			got, err := rewritten(t, name, save(strings.Replace(text, "@", "9", 1)))
			if want := save(strings.Replace(text, "@", "10", 1)); err != nil || got != want {
				t.Errorf("%s as %s: got %q, %v; want %q", name, form, got, err, want)
			}
		}
	}
}

func TestAnEditThatWouldChangeMoreIsRefused(t *testing.T) {
	t.Parallel()
	got, err := rewritten(t, "a.yaml", "replicas: &n 9\nspec: {version: *n}\n")
	if err == nil || !strings.Contains(err.Error(), "a.yaml:1: cannot edit this file: more would change than is meant") {
		t.Errorf("got %q, %v", got, err)
	}
}

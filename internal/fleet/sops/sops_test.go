package sops_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/sops"
	"github.com/slipway-fleet/slipway/internal/fleet/sops/sopstest"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

const everyYAML = `# About the file
text: hunter2
quoted: "123"
word: "yes"
empty: ""
nothing: null
whole: 42
hex: 0x1F
fraction: 1.50
large: 1e3
truth: true
day: 2026-01-02
moment: 2026-01-02T03:04:05.5+02:00
unicode: "grüß 🙂"
lines: |
  one
  two
base: &base
  # Inside a map
  user: admin
  port_unencrypted: 5432
copy: *base
list:
  # Before an item
  - a
  - a
  - [1, 2]
  - name: b
    flag_unencrypted: false
none: {}
a:b: colon
---
second: document
token_secret: x
`

const everyJSON = `{"text": "a <b> \ud83d\ude42", "whole": 42, "fraction": 1.5, "truth": false, "nothing": null, "empty": "",
"list": [1, "two", {"n_unencrypted": 2.5, "b_unencrypted": true}], "token_secret": "x"}`

func decrypt(name, encrypted string, keys *sops.Keys) (*sops.File, string) {
	f := sops.Parse(name, []byte(encrypted))
	if f == nil {
		return nil, "not encrypted"
	}
	return f, f.Decrypt(keys).Error()
}

func plain(t *testing.T, name, encrypted, keys string) string {
	t.Helper()
	f, problems := decrypt(name, encrypted, sops.SourceKeys(keys))
	if problems != "" {
		t.Fatal(problems)
	}
	content, unwritten := f.Plain()
	if unwritten != nil {
		t.Fatal(unwritten)
	}
	return string(content)
}

func TestDecryptsAsSOPSDoes(t *testing.T) {
	t.Parallel()
	key := sopstest.NewKey(t)
	for name, c := range map[string]struct{ file, content, rule string }{
		"YAML":                {"a.yaml", everyYAML, ""},
		"JSON":                {"a.json", everyJSON, ""},
		"JSON with only data": {"a.json", `{"data": "x"}`, ""},
		"dotenv":              {"a.env", "# A comment\nA=b=c\nEMPTY=\nLINES=one\\ntwo\nP_unencrypted=1\n", ""},
		"binary":              {"a.bin", "\x00\xff\r\nno text", ""},
		"merge keys":          {"a.yaml", "a: &a {b: c}\nd:\n  <<: *a\n  e: f\n", ""},
		"encrypted_regex":     {"a.yaml", everyYAML, "encrypted_regex: ^(text|base)$"},
		"regex in JSON":       {"a.json", everyJSON, "encrypted_regex: ^text$"},
		"unencrypted_regex":   {"a.yaml", everyYAML, "unencrypted_regex: ^(list|day|hex)$"},
		"encrypted_suffix":    {"a.yaml", everyYAML, "encrypted_suffix: _secret"},
		"unencrypted_suffix":  {"a.yaml", everyYAML, "unencrypted_suffix: t"},
		"comment regex":       {"a.yaml", "a: b\n# hide\nc: d\n", "encrypted_comment_regex: hide"},
		"mac_only_encrypted":  {"a.yaml", everyYAML, "mac_only_encrypted: true, encrypted_regex: ^text$"},
		"the same in dotenv":  {"a.env", "A=b\nC=d\n", "mac_only_encrypted: true, encrypted_regex: ^A$"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			encrypted := key.Run(t, c.file, c.content, fmt.Sprintf("creation_rules: [{age: %s, %s}]", key.Recipient, c.rule), "encrypt")
			want := key.Run(t, c.file, encrypted, "", "decrypt")
			if diff := cmp.Diff(want, plain(t, c.file, encrypted, key.Secret)); diff != "" {
				t.Errorf("the content differs from that of sops:\n%s", diff)
			}

			f, _ := decrypt(c.file, encrypted, sops.SourceKeys(key.Secret))
			if !f.IsStructured() {
				return
			}
			replaced, _ := f.Replace(func(v sops.Value) *v1.Node { return v.Node })
			got, problems := document.Parse(c.file, []byte(replaced))
			wanted, _ := document.Parse(c.file, []byte(want))
			if problems != nil || !document.Same(got, wanted) {
				t.Errorf("with its values in place, the file reads otherwise: %v\n%s", problems, replaced)
			}
		})
	}
}

func TestReplacedValuesKeepTheirLines(t *testing.T) {
	t.Parallel()
	key := sopstest.NewKey(t)
	for name, content := range map[string]string{"a.yaml": everyYAML + "last: x # Beside it\n", "a.json": everyJSON} {
		encrypted := key.Encrypt(t, name, content)
		f, _ := decrypt(name, encrypted, sops.SourceKeys(key.Secret))
		replaced, _ := f.Replace(func(v sops.Value) *v1.Node { return tree.Text(fmt.Sprint("line ", v.Line)) })
		found := 0
		for i, line := range strings.Split(replaced, "\n") {
			if number := regexp.MustCompile(`"line (\d+)"`).FindStringSubmatch(line); number != nil {
				found++
				if number[1] != fmt.Sprint(i+1) || !strings.Contains(strings.Split(encrypted, "\n")[i], "ENC[") {
					t.Errorf("%s: line %d has %s", name, i+1, line)
				}
			}
		}
		if found < 7 || strings.Contains(replaced, "ENC[") || strings.Contains(replaced, key.Recipient) {
			t.Errorf("%s: %d values were replaced:\n%s", name, found, replaced)
		}
	}
}

func TestReadsAFileAsWindowsSavesIt(t *testing.T) {
	t.Parallel()
	key := sopstest.NewKey(t)
	for name, content := range map[string]string{"a.yaml": "a: b\n", "a.env": "A=b\n", "a.txt": "one\r\ntwo\n"} {
		saved := "\ufeff" + strings.ReplaceAll(key.Encrypt(t, name, content), "\n", "\r\n")
		if got := plain(t, name, saved, "\ufeff# created\r\n"+key.Secret+"\r\n"); got != content {
			t.Errorf("%s has %q", name, got)
		}
	}
}

func TestAnyRecipientAndEnoughKeyGroupsOpenAFile(t *testing.T) {
	t.Parallel()
	a, b, c, other := sopstest.NewKey(t), sopstest.NewKey(t), sopstest.NewKey(t), sopstest.NewKey(t)
	both := a.Run(t, "a.yaml", "k: v\n", "", "encrypt", "--age", a.Recipient+","+b.Recipient)
	if got := plain(t, "a.yaml", both, other.Secret+"\n"+b.Secret); got != "k: v\n" {
		t.Errorf("the second recipient reads %q", got)
	}

	rules := fmt.Sprintf("creation_rules: [{shamir_threshold: 2, key_groups: [{age: [%s]}, {age: [%s]}, {age: [%s]}]}]", a.Recipient, b.Recipient, c.Recipient)
	for name, content := range map[string]string{"a.yaml": "k: v\n", "a.env": "K=v\n"} {
		shared := a.Run(t, name, content, rules, "encrypt")
		for _, keys := range []string{a.Secret + " " + c.Secret, a.Secret + " " + b.Secret + " " + c.Secret} {
			if got := plain(t, name, shared, keys); got != content {
				t.Errorf("the key groups give %q", got)
			}
		}
		if _, got := decrypt(name, shared, sops.SourceKeys(b.Secret)); !strings.Contains(got, "open only 1 of the 2 key groups") {
			t.Errorf("with one key: %s", got)
		}
	}
}

func TestErrorsNameTheCauseAndNoPlaintext(t *testing.T) {
	t.Parallel()
	key, other := sopstest.NewKey(t), sopstest.NewKey(t)
	encrypted := key.Encrypt(t, "a.yaml", "name: shop\ndata:\n  a: hunter2\n  b: hunter3\n", "--encrypted-regex", "^data$")
	lines := strings.SplitAfter(encrypted, "\n")
	replace := func(old, now string) string { return strings.Replace(encrypted, old, now, 1) }
	for name, c := range map[string]struct{ text, keys, want string }{
		"no key":            {encrypted, "", "for " + key.Recipient + ", and there is no age key; give the source its key"},
		"another key":       {encrypted, other.Secret, "for " + key.Recipient + ", and none of the age keys fits"},
		"no age key at all": {encrypted, "hunter2", "spec.ageKey holds something other than"},
		"only PGP":          {replace("    age:", "    pgp:"), key.Secret, "for PGP, and only age keys are supported"},
		"only KMS":          {replace("    age:", "    kms:"), key.Secret, "for AWS KMS, and only age keys"},
		"an edited value":   {replace("name: shop", "name: shed"), key.Secret, "the MAC does not match: the file was edited"},
		"a removed value":   {replace(lines[3], ""), key.Secret, "the MAC does not match"},
		"a moved value":     {replace("    a: ", "    c: "), key.Secret, "a.yaml:3: this value was not encrypted for this place"},
		"an added value":    {replace(lines[3], lines[3]+"    c: hunter4\n"), key.Secret, "a.yaml:5: this value was not encrypted"},
		"a value between false comments": {
			strings.Replace(key.Encrypt(t, "a.yaml", "list:\n- a\n"), "list:\n",
				"list:\n    - \"ENC[AES256_GCM,x,type:comment]\n    - added\n    - ENC[AES256_GCM,x,type:comment]\"\n", 1),
			key.Secret, "does not write comments and metadata like these",
		},
		"no MAC":        {replace("    mac:", "    other:"), key.Secret, "the MAC does not match"},
		"another date":  {replace(`lastmodified: "2`, `lastmodified: "1`), key.Secret, "the MAC does not match"},
		"an alias":      {replace("name: shop", "name: &n shop\nother: *n"), key.Secret, "a.yaml:2: SOPS writes no aliases"},
		"a joined file": {encrypted + "---\nmore: plain\n", key.Secret, "was not encrypted together with the first"},
		"a damaged key": {replace("BEGIN AGE", "BEGIN"), key.Secret, "is damaged"},
		"a conflict":    {replace(lines[2], "<<<<<<< HEAD\n"+lines[2]), key.Secret, "invalid YAML"},
		"INI":           {key.Encrypt(t, "a.ini", "[a]\nb = hunter2\n"), key.Secret, "as INI, which is not read"},
		"no metadata":   {strings.Join(lines[:4], "") + "sops: {enabled: true}\n", key.Secret, "not encrypted"},
	} {
		if _, got := decrypt("a.yaml", c.text, sops.SourceKeys(c.keys)); !strings.Contains(got, c.want) || strings.Contains(got, "hunter") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestBrokenJSONIsToldAsSuch(t *testing.T) {
	t.Parallel()
	key := sopstest.NewKey(t)
	encrypted := key.Encrypt(t, "a.json", `{"a": "b"}`)
	for text, want := range map[string]string{
		strings.Replace(encrypted, ",\n", ",,\n", 1): "invalid JSON",
		encrypted + `{"more": 1}`:                    "was not encrypted together with the first",
	} {
		if _, got := decrypt("a.json", text, sops.SourceKeys(key.Secret)); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFindsTheUsersKeysWhereSOPSDoes(t *testing.T) {
	key := sopstest.NewKey(t)
	encrypted := key.Encrypt(t, "a.yaml", "k: v\n")
	dir := t.TempDir()
	path := filepath.Join(dir, "sops", "age", "keys.txt")
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte("# public key: "+key.Recipient+"\n"+key.Secret+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for variable, value := range map[string]string{"SOPS_AGE_KEY": key.Secret, "SOPS_AGE_KEY_FILE": path, "XDG_CONFIG_HOME": dir} {
		t.Setenv("SOPS_AGE_KEY", "")
		t.Setenv("SOPS_AGE_KEY_FILE", key.Secret) // A common mistake.
		t.Setenv("XDG_CONFIG_HOME", t.TempDir())
		if _, got := decrypt("a.yaml", encrypted, sops.UserKeys()); !strings.Contains(got, "SOPS_AGE_KEY_FILE cannot be read") || strings.Contains(got, key.Secret) {
			t.Errorf("without a key: %s", got)
		}
		t.Setenv(variable, value)
		if _, got := decrypt("a.yaml", encrypted, sops.UserKeys()); got != "" {
			t.Errorf("with %s: %s", variable, got)
		}
	}
}

package form_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// node reads YAML. It is put under a key, so that a list is not taken for a list of documents.
func node(t *testing.T, text string) *v1.Node {
	t.Helper()
	nodes, problems := document.Parse("f.yaml", []byte("it: "+text))
	if problems != nil {
		t.Fatal(problems)
	}
	return nodes[0].Get("it")
}

func compile(t *testing.T, fields string) (*form.Schema, v1.Problems) {
	t.Helper()
	var written []v1.FormField
	problems := tree.Decode(node(t, "["+fields+"]"), &written)
	schema, more := form.Parameters("t v1", written)
	return schema, append(problems, more...)
}

// fill returns the answers as `key=JSON ...`, and the problems.
func fill(t *testing.T, fields, values string, prior form.Answers) (form.Answers, string, v1.Problems) {
	t.Helper()
	schema, problems := compile(t, fields)
	if problems != nil {
		t.Fatal(problems)
	}
	in := form.Input{Values: node(t, "{"+values+"}"), Prior: prior}
	answers, problems := schema.Fill(in)
	problems.Merge(schema.CheckImmutable(in, answers, problems))
	var shown []string
	for _, key := range slices.Sorted(maps.Keys(answers)) {
		if answer, ok := answers.Active(key); ok {
			shown = append(shown, fmt.Sprintf("%s=%s", key, answer.Value.AppendJSON(nil)))
		}
	}
	return answers, strings.Join(shown, " "), problems
}

const tlsFields = `{key: cert, type: string, when: {tls: true}}, {key: tls, type: boolean, default: false}`

func TestValuesAreReadByTheirField(t *testing.T) {
	for name, test := range map[string]struct{ fields, values, want string }{
		"a string keeps its text":           {`{key: v, type: string, minItems: 0, maxItems: 9}`, `v: [1.30, NO, 0123, TRUE, 1e3]`, `v=["1.30","NO","0123","TRUE","1e3"]`},
		"so does a default":                 {`{key: v, type: string, default: 1.30}`, ``, `v="1.30"`},
		"so does an enum with no type":      {`{key: v, enum: [1.3, 1.30]}`, `v: 1.30`, `v="1.30"`},
		"so does the text of a select":      {`{key: v, select: [{text: 1.30, value: {a: 1}}]}`, `v: 1.30`, `v="1.30"`},
		"a select by its whole value":       {`{key: v, selector: [{text: One, value: {a: 1, b: [x]}}]}`, `v: {b: [x], a: 1}`, `v="One"`},
		"numbers keep their digits":         {`{key: v, type: number, minItems: 0, maxItems: 9}`, `v: [1000000, 9007199254740993, 0.7, "5", 1e6]`, `v=[1000000,9007199254740993,0.7,5,1000000]`},
		"an enum of numbers is by value":    {`{key: v, type: number, enum: [1, 2.5]}`, `v: 2.50`, `v=2.5`},
		"booleans as people write them":     {`{key: v, type: boolean, minItems: 0, maxItems: 9}`, `v: [yes, Off, "true"]`, `v=[true,false,true]`},
		"false and 0 are values":            {`{key: a, type: boolean, default: true}, {key: b, type: number, default: 2}`, `a: false, b: 0`, `a=false b=0`},
		"bounds include their ends":         {`{key: a, type: number, min: 0.7}, {key: b, type: number, max: 13}`, `a: 0.7, b: 13`, `a=0.7 b=13`},
		"lengths count characters":          {`{key: v, type: string, minLength: 4, maxLength: 4}`, `v: Омск`, `v="Омск"`},
		"an empty optional is not passed":   {`{key: a, type: string, optional: true, minLength: 5}, {key: b, type: number, optional: true}`, `a: "", b: null`, ``},
		"an empty value takes the default":  {`{key: v, type: string, default: x}`, `v: ""`, `v="x"`},
		"a list of none may be left out":    {`{key: v, type: string, minItems: 0, maxItems: 2}`, ``, `v=[]`},
		"an empty list beats a default":     {`{key: v, type: string, minItems: 0, maxItems: 2, default: [0.0.0.0/0]}`, `v: []`, `v=[]`},
		"an unticked box is false":          {`{key: b, type: boolean, optional: true}, {key: v, type: number, when: {b: false}}`, `v: 1`, `v=1`},
		"when skips a required field":       {tlsFields, ``, `tls=false`},
		"when applies a field":              {tlsFields, `tls: yes, cert: c`, `cert="c" tls=true`},
		"when ignores a value":              {tlsFields, `cert: c`, `tls=false`},
		"when takes one of several":         {`{key: m, enum: [a, b, c]}, {key: v, type: number, default: 1, when: {m: [a, b]}}`, `m: b`, `m="b" v=1`},
		"when on a field that is skipped":   {tlsFields + `, {key: v, type: string, when: {cert: c}}`, `cert: c`, `tls=false`},
		"a password that the client read":   {`{key: v, type: string, format: password}`, `v: {fromEnv: X, value: "0123"}`, `v="0123"`},
		"a header is not a field":           {`{header: Size}, {key: v, type: number, span: 4}`, `v: 1`, `v=1`},
		"an autoselect field is left short": {`{key: v, catalog: c, minItems: 2, maxItems: 2, autoselect: true}`, `v: [a]`, `v=["a"]`},
	} {
		t.Run(name, func(t *testing.T) {
			if _, got, problems := fill(t, test.fields, test.values, nil); got != test.want || problems.Failed() {
				t.Errorf("got %s, want %s; %v", got, test.want, problems)
			}
		})
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for name, test := range map[string]struct{ fields, values, want string }{
		"a mistyped key":                  {`{key: podSubnet, type: string, optional: true}`, `podSubent: x`, `no parameter "podSubent" in t v1; did you mean "podSubnet"?`},
		"a missing value":                 {tlsFields, `tls: true`, `cert is required when tls is true`},
		"just past a large bound":         {`{key: v, type: number, max: 9007199254740992}`, `v: 9007199254740993`, `more than the maximum`},
		"below the minimum":               {`{key: v, type: number, min: 0.7}`, `v: 0.69`, `less than the minimum, 0.7`},
		"a number that would round":       {`{key: v, type: number}`, `v: 9223372036854775808`, `fits in 64 bits`},
		"a number that may be octal":      {`{key: v, type: number}`, `v: 0644`, `leave out the leading zero`},
		"a boolean that is neither":       {`{key: v, type: boolean}`, `v: 1`, `is not true or false`},
		"a pattern":                       {`{key: v, type: string, pattern: "^[a-z]+$"}`, `v: "abc\n"`, `does not match ^[a-z]+$`},
		"outside an enum":                 {`{key: v, enum: [Stable, Beta]}`, `v: Nightly`, `"Nightly" is not one of "Stable", "Beta"`},
		"a made-up value of a select":     {`{key: v, select: [{text: One, value: {a: 1}}]}`, `v: {a: 2}`, `not the value of any choice`},
		"a map for a string":              {`{key: v, type: string}`, `v: {a: b}`, `must be a single value, not a map`},
		"a scalar for a list":             {`{key: v, type: string, minItems: 1, maxItems: 2}`, `v: a`, `must be a list`},
		"no items, in spite of a default": {`{key: v, type: string, minItems: 1, maxItems: 2, default: [a]}`, `v: []`, `has 0 items`},
		"too many items":                  {`{key: v, type: string, minItems: 1, maxItems: 2}`, `v: [a, b, c]`, `has 3 items; give from 1 to 2`},
		"a bad item":                      {`{key: v, type: string, format: ipv4, minItems: 1, maxItems: 2}`, `v: [192.0.2.1, x]`, `v[1]: "x" is not an IPv4`},
		"an empty item":                   {`{key: v, type: string, minItems: 1, maxItems: 2}`, `v: [null]`, `v[0]: must be a single value, not nothing`},
		"a record twice":                  {`{key: v, catalog: c, minItems: 1, maxItems: 2}`, `v: [a, a]`, `"a" is in the list twice`},
		"a variable in a plain field":     {`{key: v, type: string}`, `v: {fromEnv: X, value: hunter2}`, `only for fields with format: password`},
		"a short password":                {`{key: v, type: string, format: password, minLength: 12}`, `v: hunter2`, `the password is too short; give at least 12`},
		"a password's pattern":            {`{key: v, type: string, format: password, pattern: "^x"}`, `v: hunter2`, `the password does not match`},
		"keeping what is not stored":      {`{key: v, type: string, format: password}`, `v: {keep: true}`, `no stored value to keep`},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, problems := fill(t, test.fields, test.values, nil)
			if got := problems.Error(); len(problems) != 1 || !strings.Contains(got, test.want) || strings.Contains(got, "hunter2") {
				t.Errorf("got %q, want only %q", got, test.want)
			}
		})
	}
}

func TestFormats(t *testing.T) {
	for format, test := range map[string]struct{ good, bad []string }{
		"date-time": {[]string{"2026-03-01T10:00:00Z", "2026-03-01T10:00:00.5+02:00"}, []string{"2026-03-01", "2026-02-30T10:00:00Z"}},
		"url":       {[]string{"https://example.org/a?b=1", "ssh://git@[::1]:22/x"}, []string{"example.org", "https://", "https://example.org/a b"}},
		"email":     {[]string{"ops+k8s@example.org"}, []string{"ops.example.org", "Ops <ops@example.org>", "ops@host"}},
		"uuid":      {[]string{"6F1C2A34-9b0e-4d55-8a77-0123456789ab"}, []string{"6f1c2a349b0e4d558a770123456789ab"}},
		"cuid":      {[]string{"ckx9a1b2c0000d3e4f5g6h7i8"}, []string{"kx9a1b2c0000", "c1"}},
		"cuid2":     {[]string{"k3f9q0w8e7r6t5y4u3i2o1pa"}, []string{"Not-Cuid2"}},
		"ulid":      {[]string{"01HZX3V5N8Q2R7T9W4Y6B1C0DE"}, []string{"01HZX3V5N8Q2R7T9W4Y6B1C0DU", "81HZX3V5N8Q2R7T9W4Y6B1C0DE"}},
		"emoji":     {[]string{"🚀", "👩🏽‍🚀", "🇳🇴", "❤️", "1️⃣"}, []string{"rocket", "1", "🚀a"}},
		"ipv4":      {[]string{"192.0.2.10"}, []string{"192.0.2.300", "192.0.2.010", "::1", "::ffff:192.0.2.1"}},
		"ipv6":      {[]string{"2001:db8::10"}, []string{"192.0.2.10", "fe80::1%eth0"}},
		"cidr":      {[]string{"10.4.0.0/16", "2001:db8::/32"}, []string{"10.4.0.0/33", "10.4.0.0"}},
		"hostname":  {[]string{"Shop.example.org", "a", "example.org."}, []string{"-a.org", "a..org", "a_b", strings.Repeat("a", 64) + ".org"}},
	} {
		for _, text := range slices.Concat(test.good, test.bad) {
			_, _, problems := fill(t, `{key: v, type: string, format: `+format+`}`, `v: '`+text+`'`, nil)
			if problems.Failed() == slices.Contains(test.good, text) {
				t.Errorf("%s %q: got %v", format, text, problems)
			}
		}
	}
}

func TestMistakesInASchemaAreRefused(t *testing.T) {
	for fields, want := range map[string]string{
		`{key: v}`:                                             "needs a type",
		`{type: string}`:                                       "needs a key",
		`{key: a b, type: string}`:                             "a key starts with a letter",
		`{key: v, type: text}`:                                 `"text" is not one of string, number, boolean`,
		`{key: v, type: string, requird: true}`:                `unknown field "requird"`,
		`{key: v, type: string}, {key: v, type: string}`:       "declared twice",
		`{header: H, key: v}`:                                  "takes no other property",
		`{key: v, type: string, span: 5}`:                      "span must be",
		`{key: v, type: string, minItems: 1}`:                  "minItems needs maxItems",
		`{key: v, type: string, minItems: 3, maxItems: 2}`:     "minItems is greater than maxItems",
		`{key: v, type: number, min: 2, max: 1}`:               "min is greater than max",
		`{key: v, type: number, pattern: x}`:                   "pattern applies only to a field with type: string",
		`{key: v, type: string, min: 1}`:                       "min applies only to a field with type: number",
		`{key: v, type: string, pattern: "("}`:                 "pattern: error parsing",
		`{key: v, type: string, autoselect: true}`:             "autoselect applies only to a field with a catalog",
		`{key: v, type: number, default: many}`:                `default of v: "many" is not a decimal number`,
		`{key: v, enum: [a], default: b}`:                      `default of v: "b" is not one of`,
		`{key: v, enum: []}`:                                   "offers nothing",
		`{key: v, enum: [a, a]}`:                               "offered twice",
		`{key: v, enum: [a], catalog: c}`:                      "only one of",
		`{key: v, type: string, when: {tsl: 1}}, ` + tlsFields: `did you mean "tls"?`,
		`{key: v, type: string, when: {tls: 7}}, ` + tlsFields: "is not true or false",
		`{key: v, type: string, when: {v: x}}`:                 "depends on itself",
		`{key: v, catalog: c, where: {a: "{{ .nope }}"}}`:      `where: a: no parameter "nope"`,
		`{key: v, catalog: c, where: {a: "{{ .v | upper }}"}}`: "only references",
	} {
		if _, problems := compile(t, fields); !strings.Contains(problems.Error(), want) {
			t.Errorf("%s: got %q, want %q", fields, problems.Error(), want)
		}
	}
}

func TestAnImmutableValueStays(t *testing.T) {
	const fixed = `{key: v, type: string, immutable: true, optional: true`
	const password = `{key: v, type: string, format: password, immutable: true}`
	type step struct{ fields, values string }
	for name, test := range map[string]struct {
		steps []step
		want  string
	}{
		"it can be filled later":              {[]step{{fixed + "}", ""}, {fixed + "}", "v: a"}}, `v="a"`},
		"it cannot change":                    {[]step{{fixed + "}", "v: a"}, {fixed + "}", "v: b"}}, `v is immutable; set it back to "a"`},
		"it cannot be removed":                {[]step{{fixed + "}", "v: a"}, {fixed + "}", ""}}, `v is immutable`},
		"it keeps its first default":          {[]step{{fixed + ", default: a}", ""}, {fixed + ", default: b}", ""}}, `v="a"`},
		"it binds once it is made so":         {[]step{{`{key: v, type: string}`, "v: a"}, {fixed + "}", "v: b"}}, `v is immutable`},
		"an older version does not unlock it": {[]step{{fixed + "}", "v: a"}, {`{key: v, type: string}`, "v: b"}}, `v is immutable`},
		"it cannot switch catalog":            {[]step{{`{key: v, catalog: x, immutable: true}`, "v: a"}, {`{key: v, catalog: y, immutable: true}`, "v: a"}}, `cannot move from catalog "x" to "y"`},
		"a password is kept by its mask":      {[]step{{password, "v: a"}, {password, "v: {keep: true}"}}, `v="a"`},
		"a password is not shown":             {[]step{{password, "v: a"}, {password, "v: b"}}, `write {keep: true}`},
		"switching it off does not help": {[]step{
			{tlsFields + "," + fixed + ", when: {tls: true}}", "tls: true, cert: c, v: a"},
			{tlsFields + "," + fixed + ", when: {tls: true}}", "tls: false"},
			{tlsFields + "," + fixed + ", when: {tls: true}}", "tls: true, cert: c, v: b"},
		}, `v is immutable`},
	} {
		t.Run(name, func(t *testing.T) {
			var answers form.Answers
			var got string
			var problems v1.Problems
			for _, s := range test.steps {
				answers, got, problems = fill(t, s.fields, s.values, answers)
			}
			if problems.Failed() {
				got = problems.Error()
			}
			if !strings.Contains(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestARecordsSummaryFollowsIdentifier(t *testing.T) {
	for _, test := range []struct{ login, age, want string }{
		{"", "", "ada, 42"},
		{", identifier: false", "", "42"},
		{", identifier: true", "", "ada"},
		{", identifier: true", ", identifier: true", "ada, 42"},
	} {
		fields := `{key: login, type: string` + test.login + `}, {key: pw, type: string, format: password}, {key: age, type: number` + test.age + `}`
		schema, _ := compile(t, fields)
		answers, _, _ := fill(t, fields, "login: ada, pw: hunter2, age: 42", nil)
		if got := schema.Summary(answers); got != test.want {
			t.Errorf("%s: got %q, want %q", fields, got, test.want)
		}
	}
}

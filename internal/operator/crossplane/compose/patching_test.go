package compose_test

import (
	"strings"
	"testing"
)

func TestTransforms(t *testing.T) {
	const doubling = `{type: string, string: {type: Format, fmt: "%[1]s%[1]s"}},`
	for _, c := range []struct{ value, transforms, want, problem string }{
		{value: "3", transforms: `{type: string, string: {type: Format, fmt: "%d GiB"}}`, want: `"3 GiB"`},
		{value: "10000000", transforms: `{type: string, string: {type: Format, fmt: "%v"}}`, want: `"10000000"`},
		{value: "3", transforms: `{type: string, string: {type: Format, fmt: "%.1f%%"}}`, want: `"3.0%"`},
		{value: "x", transforms: `{type: string, string: {type: Format, fmt: "%d"}}`, problem: "%d cannot print this value"},
		{value: "x", transforms: `{type: string, string: {type: Format, fmt: "%s-%s"}}`, problem: "does not fit 1 value"},
		{value: "x", transforms: `{type: string, string: {fmt: "%s"}}`, problem: "type"},
		{value: "x", transforms: strings.Repeat(doubling, 30), problem: "limit of 4 MiB"},
		{value: "aB", transforms: `{type: string, string: {type: Convert, convert: ToUpper}}`, want: `"AB"`},
		{value: "aB", transforms: `{type: string, string: {type: Convert, convert: ToBase64}}, {type: string, string: {type: Convert, convert: FromBase64}}`, want: `"aB"`},
		{value: "abc", transforms: `{type: string, string: {type: Convert, convert: ToSha1}}`, want: `"a9993e364706816aba3e25717850c26c9cd0d89d"`},
		{value: "Wikipedia", transforms: `{type: string, string: {type: Convert, convert: ToAdler32}}`, want: `"300286872"`},
		{value: "{k: 1}", transforms: `{type: string, string: {type: Convert, convert: ToJson}}`, want: `"{\"k\":1}"`},
		{value: "a-b-c", transforms: `{type: string, string: {type: TrimPrefix, trim: a-}}, {type: string, string: {type: TrimSuffix, trim: -c}}`, want: `"b"`},
		{value: "eu-north-1", transforms: `{type: string, string: {type: Regexp, regexp: {match: "-(.+)-", group: 1}}}`, want: `"north"`},
		{value: "x", transforms: `{type: string, string: {type: Regexp, regexp: {match: x, group: 1}}}`, problem: "has no group 1"},
		{value: "[a, 1]", transforms: `{type: string, string: {type: Join, join: {separator: +}}}`, want: `"a+1"`},
		{value: "a.b.c", transforms: `{type: string, string: {type: Replace, replace: {search: ., replace: ""}}}`, want: `"abc"`},
		{value: "big", transforms: `{type: map, map: {big: {cpu: 8}}}`, want: `{"cpu":8}`},
		{value: "bigg", transforms: `{type: map, map: {big: 8}}`, problem: `did you mean "big"?`},
		{value: "eu-1", transforms: `{type: match, match: {patterns: [{type: literal, literal: us, result: 1}, {type: regexp, regexp: ^eu, result: 2}]}}`, want: "2"},
		{value: "ap", transforms: `{type: match, match: {patterns: [{type: literal, literal: us, result: 1}], fallbackTo: Input}}`, want: `"ap"`},
		{value: "9007199254740993", transforms: `{type: math, math: {type: Multiply, multiply: 1}}`, want: "9007199254740993"},
		{value: "1.5", transforms: `{type: math, math: {type: Multiply, multiply: 4}}, {type: math, math: {type: ClampMax, clampMax: 5}}`, want: "5"},
		{value: "1", transforms: `{type: math, math: {type: ClampMin, clampMin: 2}}`, want: "2"},
		{value: `"2"`, transforms: `{type: math, math: {type: Multiply, multiply: 2}}`, problem: "it takes a number"},
		{value: "7", transforms: `{type: convert, convert: {toType: bool}}`, want: "false"},
		{value: `"42"`, transforms: `{type: convert, convert: {toType: int}}`, want: "42"},
		{value: "1500m", transforms: `{type: convert, convert: {toType: float64, format: quantity}}`, want: "1.5"},
		{value: `'[1]'`, transforms: `{type: convert, convert: {toType: array, format: json}}`, want: "[1]"},
		{value: "hunter2", transforms: `{type: convert, convert: {toType: int}}`, problem: "the value, which is text, cannot be converted to int"},
	} {
		run := trial{name: c.value, spec: "v: " + c.value, problem: c.problem, steps: patching("", "patches: [{fromFieldPath: spec.v, transforms: ["+c.transforms+"]}]")}
		if c.want != "" {
			run.want = map[string]string{"r.spec.v": c.want}
		}
		try(t, run)
	}
}

func TestPatches(t *testing.T) {
	merging := func(policy, field, want string) trial {
		return trial{
			name: policy, spec: "tags: {a: xr, b: xr}, list: [1, 2]", want: map[string]string{"r.spec." + field: want},
			steps: patching("", "patches: [{fromFieldPath: spec."+field+", policy: {toFieldPath: "+policy+"}}]"),
		}
	}
	required := patching("", "patches: [{fromFieldPath: spec.absent, policy: {fromFieldPath: Required}}]")
	try(t,
		merging("MergeObjects", "tags", `{"a":"base","b":"xr"}`), merging("ForceMergeObjects", "tags", `{"a":"xr","b":"xr"}`),
		merging("Replace", "list", "[1,2]"), merging("ForceMergeObjectsAppendArrays", "list", "[1,2]"),
		trial{
			name: "a wildcard reaches every item, and a patch set is spliced in", spec: "proto: TCP",
			steps: patching(`patchSets: [{name: s, patches: [{fromFieldPath: spec.proto, toFieldPath: "spec.rules[*].port"}]}],`, "patches: [{type: PatchSet, patchSetName: s}]"),
			want:  map[string]string{"r.spec.rules.#.port": `["TCP","TCP"]`},
		},
		trial{
			name: "the environment is patched first, and read by resources", spec: "size: 3", environment: "{kind: EnvironmentConfig, data: {zone: north}}",
			steps: patching("environment: {patches: [{fromFieldPath: spec.size, toFieldPath: size}, {type: ToCompositeFieldPath, fromFieldPath: zone, toFieldPath: status.zone}]},",
				`patches: [{type: CombineFromEnvironment, toFieldPath: spec.where, combine: {strategy: string, string: {fmt: "%s-%d"}, variables: [{fromFieldPath: zone}, {fromFieldPath: size}]}}]`),
			want: map[string]string{"r.spec.where": `"north-3"`, "xr.status.zone": `"north"`},
		},
		trial{name: "a new resource waits for a required source", steps: required, problem: "resource r waits for", want: map[string]string{"r": "", ready: `"False"`}},
		trial{name: "one that exists is kept without it", steps: required, observed: seen("spec: {}"), problem: "resource r exists", want: map[string]string{"r.metadata.name": `"a-1"`}},
		trial{name: "a misspelt field is refused", steps: patching("", "patches: [{fromFieldPth: spec.a}]"), problem: `did you mean "fromFieldPath"?`},
		trial{name: "so is a patch set that is not there", steps: patching("", "patches: [{type: PatchSet, patchSetName: s}]"), problem: `no patch set "s"`},
		trial{name: "so is a label that is no text", spec: "n1: 1", steps: patching("", "patches: [{fromFieldPath: spec.n1, toFieldPath: metadata.labels.n}]"), problem: "metadata.labels[n] must be text"},
		trial{
			name: "connection details become a Secret", spec: "crossplane: {}",
			observed: seen("spec: {writeConnectionSecretToRef: {name: s}}, status: {port: 5432}") + "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: shop}, data: {pw: eA==}}",
			steps: patching("", `connectionDetails: [{name: port, type: FromFieldPath, fromFieldPath: status.port}, {name: user, type: FromValue, value: app},
				{name: password, type: FromConnectionSecretKey, fromConnectionSecretKey: pw}, {name: later, type: FromFieldPath, fromFieldPath: status.later}]`),
			want: map[string]string{"connection": `{"password":"x","port":"5432","user":"app"}`, "a-connection-secret.data.password": `"eA=="`},
		})
}

func TestReadiness(t *testing.T) {
	observed := seen(`status: {phase: Up, count: 3, fine: true, conditions: [{type: Synced, status: "True"}]}`)
	for check, want := range map[string]string{
		"": "False", "{type: None}": "True", "{type: NonEmpty, fieldPath: status.phase}": "True", "{type: NonEmpty, fieldPath: status.absent}": "False",
		"{type: MatchString, fieldPath: status.phase, matchString: Up}": "True", "{type: MatchInteger, fieldPath: status.count, matchInteger: 3}": "True",
		"{type: MatchTrue, fieldPath: status.fine}": "True", "{type: None}, {type: MatchFalse, fieldPath: status.fine}": "False",
		`{type: MatchCondition, matchCondition: {type: Synced, status: "True"}}`: "True",
	} {
		try(t, trial{name: check, observed: observed, steps: patching("", "readinessChecks: ["+check+"]"), want: map[string]string{ready: `"` + want + `"`}})
	}
}

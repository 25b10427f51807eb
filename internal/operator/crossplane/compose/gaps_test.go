package compose_test

import "testing"

func TestAMissingValueWithinLongerTextIsAnError(t *testing.T) {
	t.Parallel()
	const want = "puts a value that is not set into longer text"
	for _, field := range []string{
		`arn: arn:aws:s3:::{{ $spec.absent }}*`,
		`arn: "arn:aws:s3:::{{ $spec.absent.deep }}*"`,
		"policy: |\n    {\"Resource\": {{ quote $spec.absent }} }",
		`key-{{ $spec.absent }}: a`,
		`arn: {{ printf "arn:%s*" $spec.absent }}`,
		`arn: {{ printf "arn:%5s*" $spec.absent | quote }}`,
		`arn: {{ print "arn:" $spec.absent | b64enc }}`,
		`arn: {{ cat "arn:" $spec.absent | replace " " "" }}`,
		`arn: arn:{{ toString $spec.absent | lower }}`,
		`arn: arn:{{ index $spec "absent" }}`,
		`arn: arn:{{ get $spec "absent" }}`,
		`arn: arn:{{ join "," $spec.absent }}`,
		`arn: {{ dict "a" (printf "arn:%s" $spec.absent) | toJson }}`,
		`arn: {{ dict (printf "arn:%s" $spec.absent) 1 | toJson }}`,
		`arn: {{ list (printf "arn:%s" $spec.absent) | toYaml | nindent 4 }}`,
		`arn: {{ printf "arn:%s" $spec.absent | raw }}`,
		`arn: {{ (printf "a: arn:%s" $spec.absent | fromYaml).a }}`,
		`{{ setResourceNameAnnotation (printf "r-%s" $spec.absent) }}`,
		`{{ define "arn" }}arn:{{ .absent }}{{ end }}arn: {{ include "arn" $spec | quote }}`,
		`size: {{ $spec.absent | int }}Gi`,
		`size: {{ $spec.absent | float64 | ceil }}Gi`,
		`size: {{ add $spec.absent 1 | mul 2 }}Gi`,
		`size: {{ mulf $spec.absent 1.5 }}Gi`,
		`size: {{ len $spec.absent }}Gi`,
		`size: {{ printf "%dGi" (int $spec.absent) }}`,
		`size: {{ printf "%vGi" (int $spec.absent) | quote }}`,
		`size: {{ replace "N" (int $spec.absent | toString) "NGi" }}`,
		`size: {{ list (int $spec.absent) "Gi" | join "" }}`,
		`arn: arn:{{ toJson $spec.absent }}`,
		`arn: arn:{{ toPrettyJson $spec.absent | upper }}`,
		`arn: arn:{{ toYaml $spec.absent }}`,
		`arn: {{ print "arn:" (toRawJson $spec.absent) }}`,
		`arn: arn:{{ get $spec.absent "a" }}`,
		`arn: arn:{{ sortAlpha $spec.absent | join "," }}`,
		`arn: arn:{{ toStrings $spec.absent | join "," }}`,
		"policy: |\n    {\"Resource\": {{ toJson $spec.absent }} }",
	} {
		try(t, trial{name: field, steps: templating(thing + "spec:\n  " + field), problem: want})
	}
	try(t, trial{name: "the action is named", steps: templating(thing + "spec: a{{ $spec.absent -}} b"), problem: "{{ $spec.absent }} " + want})
}

func TestAMissingValueMayBeTested(t *testing.T) {
	t.Parallel()
	for field, want := range map[string]string{
		`a{{ $spec.absent | default "" }}`:                                                    `"a"`,
		`a{{ toString $spec.absent | default "b" }}`:                                          `"ab"`,
		`a{{ eq (toString $spec.absent) "true" }}`:                                            `"afalse"`,
		`{{ $arn := printf "arn:%s" $spec.absent }}a{{ if $spec.absent }}{{ $arn }}{{ end }}`: `"a"`,
		`"{{ $spec.absent }}"`:                                                                `""`,
		`{{ get $spec "absent" | quote }}`:                                                    `""`,
		`{{ $spec.absent | int }}`:                                                            `0`,
		`{{ $spec.absent | int | quote }}`:                                                    `"0"`,
		`{{ add $spec.absent 1 }}`:                                                            `1`,
		`{{ dict "a" (int $spec.absent) | toJson }}`:                                          `{"a":0}`,
		`{{ dict "a" (int $spec.absent) | toYaml | nindent 4 }}`:                              `{"a":0}`,
		`[{{ toJson $spec.absent }}, {{ toYaml $spec.absent }}]`:                              `[null,null]`,
		`a{{ $spec.absent | int | default 2 }}`:                                               `"a2"`,
		`a{{ gt (len $spec.absent) 0 }}`:                                                      `"afalse"`,
		`a{{ range until (int $spec.absent) }}b{{ end }}`:                                     `"a"`,
		`a{{ range int $spec.absent }}b{{ end }}`:                                             `"a"`,
	} {
		steps := templating(thing + "spec:\n  warns: {{ $spec.absent }}\n  v: " + field)
		try(t, trial{name: field, steps: steps, problem: "is left out", want: map[string]string{"r.spec.v": want}})
	}
}

func TestAFunctionThatNeedsAListSaysThatItIsNotSet(t *testing.T) {
	t.Parallel()
	for _, call := range []string{"first", "last", "rest", "initial", "reverse", "uniq", "slice", "concat", "chunk 2", "without"} {
		field := "v: a{{ " + call + " $spec.absent | toJson }}"
		try(t, trial{name: call, steps: templating(thing + "spec:\n  " + field), problem: "uses a value that is not set"})
	}
}

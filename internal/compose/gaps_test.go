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
	} {
		steps := templating(thing + "spec:\n  warns: {{ $spec.absent }}\n  v: " + field)
		try(t, trial{name: field, steps: steps, problem: "is left out", want: map[string]string{"r.spec.v": want}})
	}
}

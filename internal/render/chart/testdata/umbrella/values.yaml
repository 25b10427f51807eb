global: {region: south, zone: a}
third: {enabled: false}
dropped: kept
greeting: '{{ define "inner" }}hello {{ . }}{{ end }}{{ include "inner" .Release.Name }}'
numbers: [1, 2, 3, 4, 5]
nested: {b: 2, a: [x, "no"]}

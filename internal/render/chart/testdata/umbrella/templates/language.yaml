apiVersion: example.org/v1
kind: Widget
metadata:
  name: language
spec:
  imported: {{ toJson .Values.imported }}
  http: {{ .Values.http }}
  missing: "{{ .Values.dropped }}|{{ .Values.nothing | default "fallback" }}|{{ (.Values.nothing).deeper }}|{{ .Values.nothing | quote }}"
  tpl: {{ tpl .Values.greeting . }} {{ .Values.greeting | len }} {{ . | tpl "{{ .Chart.Name }}" }}
  files: {{ .Files.Get "files/note.txt" | quote }}
  glob: {{ (.Files.Glob "files/*").AsConfig | nindent 4 }}
  {{- /* A comment. */}}
  loop: "{{ range $i, $n := .Values.numbers }}{{ if eq $i 1 }}{{ continue }}{{ else if gt $n 4.0 }}{{ break }}{{ end }}{{ $n }}{{ else }}none{{ end }}"
  ranges: "{{ range 3 }}{{ . }}{{ end }} {{ range $k, $v := .Values.nested }}{{ $k }}={{ $v }} {{ end }}{{ range list }}{{ else }}empty{{ end }}"
  with: {{ with .Values.nothing }}a{{ else with .Values.nested }}{{ .b }}{{ end }}
  {{- $total := 0 }}{{ range .Values.numbers }}{{ $total = add $total . }}{{ end }}
  total: {{ $total }}
  short: {{ and .Values.nothing (fail "never") | default (or 0 "second" (fail "never")) }}
  printf: {{ printf "%05.1f|%q|%v|%-4s|%x" 1.5 "a" .Values.nested `raw` 'a' | squote }}
  block: {{ block "blocked" . }}{{ .Release.Service }}{{ end }}{{ template "empty" }}
  changed: {{ $d := dict "a" 1 }}{{ $_ := set $d "b" nil }}{{ mergeOverwrite $d (dict "a" 2) | toJson }}
  lookup: {{ lookup "v1" "Secret" "" "a" | toJson }}
  text: {{ list (repeat 2 "ab") (join "-" (untilStep 0 5 2)) (regexReplaceAll "b+" "abbc" "${0}!") (uniq (list 1 1 2)) (without (list 1 2) 2) (splitList "," "a,b") (addf 1 2.5) | toJson }}
  date: {{ toDate "2006-01-02" "2020-03-04" | date "02.01.2006" }}
  version: {{ .Capabilities.KubeVersion }} {{ semverCompare ">=1.33" .Capabilities.KubeVersion.Version }} {{ .Capabilities.APIVersions.Has "apps/v1" }}
  release: {{ toJson .Release }}
  host: "{{ getHostByName "localhost" }}"
  twice: first
  twice: last
  yaml:
    {{- toYaml .Values.nested | nindent 4 }}
---
# Nothing but a comment.
---
apiVersion: v1
kind: ConfigMap
metadata: {name: other, namespace: elsewhere}
data:
  sum: {{ include (print .Template.BasePath "/NOTES.txt") . | sha256sum | quote }}

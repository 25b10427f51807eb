{{ define "common.flavour" }}overridden{{ end }}{{ define "empty" }}{{ end }}

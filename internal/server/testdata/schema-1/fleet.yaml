{apiVersion: slipway.dev/v1, kind: Catalog, metadata: {name: machines}, spec: {fields: [{key: ip, type: string}], records: [{name: m1, values: {ip: a}}, {name: m2, values: {ip: b}}]}}
---
{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: t}, spec: {version: 1, parameters: [{key: h, catalog: machines, autoselect: true}, {key: v, type: string}],
  groups: [{name: main, body: '{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {v: "{{ .v }} {{ .h.ip }}"}}'}]}}
---
{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: settled}, spec: {template: {name: t, version: 1}, values: {v: one}}}
---
{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: waiting}, spec: {template: {name: t, version: 1}, approval: manual, values: {v: two}}}

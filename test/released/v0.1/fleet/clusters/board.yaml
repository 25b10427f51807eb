{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: board}, spec: {template: {name: board, version: 1}, kubernetesVersion: '1.34', values: {title: News}}}

apiVersion: v2
name: umbrella
version: 1.0.0
dependencies:
  - {name: part, version: 1.x, alias: first, import-values: [ports]}
  - {name: part, version: 1.x, alias: second, import-values: [{child: limits, parent: imported}]}
  - {name: part, version: 1.x, alias: third, condition: third.enabled}
  - {name: extra, version: 1.x, tags: [extras]}
  - {name: common, version: 1.x}

apiVersion: slipway.dev/v1
kind: Template
metadata:
  name: platform-baseline
spec:
  version: 1
  comment: Namespaces, access, quotas and network policies for each team
  parameters:
    - header: Placement
    - {key: region, title: Region, enum: [north, south], immutable: true}
    - key: addresses
      title: Load balancer addresses
      catalog: address-ranges
      where: {region: "{{ .region }}"}
      autoselect: true
      immutable: true
    - {key: baseDomain, type: string, title: Domain, format: hostname, unique: true, span: 2}

    - header: Teams
    - key: teams
      type: string
      title: Teams
      description: Each team gets a namespace, which the group of the same name may edit.
      pattern: ^[a-z][a-z0-9-]{1,30}$
      minItems: 1
      maxItems: 20
      span: 3
    - key: size
      title: Quota for each team
      default: Small
      select:
        - {text: Small, value: {cpu: 4, memory: 8Gi, pods: 30}}
        - {text: Medium, value: {cpu: 16, memory: 32Gi, pods: 100}}
        - {text: Large, value: {cpu: 64, memory: 256Gi, pods: 400}}

    - header: Network
    - {key: restrictEgress, type: boolean, title: Restrict outbound traffic, default: false}
    - key: egressRanges
      type: string
      title: Ranges that pods may reach
      format: cidr
      minItems: 1
      maxItems: 10
      when: {restrictEgress: true}
      span: 3
  helpers: {file: ../common/helpers.gotmpl}
  groups:
    - {name: crds, file: ../common/crds.yaml, verbatim: true}
    - {name: platform, file: platform.yaml, dependsOn: [crds]}
    - {name: teams, file: teams.yaml}
    - {name: network, file: ../common/network.yaml}

apiVersion: slipway.dev/v1
kind: Catalog
metadata:
  name: address-ranges
spec:
  title: Load balancer address ranges
  use: exclusive
  fields:
    - {key: cidr, type: string, title: Range, format: cidr, unique: true, identifier: true}
    - {key: region, title: Region, enum: [north, south], identifier: true}
    - {key: gateway, type: string, title: Gateway, format: ipv4}
  records:
    - {name: north-1, values: {cidr: 10.10.0.0/24, region: north, gateway: 10.10.0.1}}
    - {name: north-2, values: {cidr: 10.10.1.0/24, region: north, gateway: 10.10.1.1}}
    - {name: north-3, values: {cidr: 10.10.2.0/24, region: north, gateway: 10.10.2.1}}
    - {name: south-1, values: {cidr: 10.20.0.0/24, region: south, gateway: 10.20.0.1}}
    - {name: south-2, values: {cidr: 10.20.1.0/24, region: south, gateway: 10.20.1.1}}

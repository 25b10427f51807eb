apiVersion: slipway.dev/v1
kind: Catalog
metadata: {name: machines}
spec:
  title: Machines
  fields:
    - {key: ip, type: string, title: Address, format: ipv4, unique: true}
  records:
    - {name: vm-1, values: {ip: 10.77.0.11}}
    - {name: vm-2, values: {ip: 10.77.0.12}}
    - {name: vm-3, values: {ip: 10.77.0.13}}
    - {name: vm-4, values: {ip: 10.77.0.14}}
    - {name: vm-5, values: {ip: 10.77.0.15}}

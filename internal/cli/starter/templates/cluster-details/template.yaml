# yaml-language-server: $schema=../../.slipway.schema.json
apiVersion: slipway.dev/v1
kind: Template
metadata:
  name: cluster-details
spec:
  version: 1
  comment: A ConfigMap that tells which cluster this is, and whom to ask
  parameters:
    - key: contact
      type: string
      title: Contact
  groups:
    - name: details
      file: details.yaml

# yaml-language-server: $schema=../../.slipway.schema.json
apiVersion: slipway.dev/v1
kind: Template
metadata:
  name: starter
spec:
  version: 1 # A published version cannot change: raise this with each edit.
  comment: A namespace for one team, with a quota
  parameters:
    - key: team
      type: string
      title: Team
      description: Also the name of the namespace.
      pattern: ^[a-z][a-z0-9-]*$
      immutable: true
    - key: pods
      type: number
      title: Most pods
      min: 1
      default: 20
  groups:
    - name: team
      file: team.yaml

# yaml-language-server: $schema=../../.slipway.schema.json
apiVersion: slipway.dev/v1
kind: Template
metadata:
  name: priorities
spec:
  version: 1
  comment: A priority class for work that can wait
  groups:
    - name: classes
      file: classes.yaml

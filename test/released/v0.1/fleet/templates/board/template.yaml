apiVersion: slipway.dev/v1
kind: Template
metadata: {name: board}
spec:
  version: 1
  comment: A notice board, from its Helm chart
  parameters:
    - {key: title, type: string, title: Title of the board}
    - {key: replicas, type: number, title: Replicas, min: 1, default: 1}
    - {key: mailPassword, type: string, title: Password of the mail server, format: password, optional: true}
  groups:
    - name: namespace
      body: "{apiVersion: v1, kind: Namespace, metadata: {name: board}}"
    - name: board
      chart: {file: chart, namespace: board} # A folder; or a .tgz that slipway chart pull has fetched.
      file: values.yaml
      dependsOn: [namespace]

apiVersion: slipway.dev/v1
kind: Catalog
metadata: {name: aws-accounts}
spec:
  title: AWS accounts
  use: shared
  fields:
    - {key: keyID, type: string, title: Access key ID}
    - {key: secret, type: string, title: Secret access key, format: password}
  records:
    - name: sandbox
      values:
        keyID: AKIAEXAMPLE
        secret: {keep: true}    # The first time: {fromEnv: AWS_SECRET_ACCESS_KEY}.

# The image that make image builds, in your registry. Agents pull it too.
image: ""
imagePullSecrets: []

# Where clients, agents and the operator reach the server, such as https://slipway.example.org:8420.
url: ""

server:
  enabled: true
  # A Secret whose keys become the server's environment: SLIPWAY_ENCRYPTION_KEY, SLIPWAY_ADMIN_TOKEN, and for PostgreSQL SLIPWAY_DATABASE.
  secret: slipway
  # sqlite, for one replica on a volume; or postgresql, for any number.
  database: sqlite
  replicas: 1
  volume:
    size: 10Gi
    storageClassName: null
  # own: a certificate from the server's own CA. secret: the one in tlsSecret. none: plain HTTP, behind a proxy that ends TLS.
  tls: own
  tlsSecret: ""
  # Whether agents are to trust that Secret's ca.crt. Without it, they get the issuers in tls.crt. They always get the server's own CA.
  tlsSecretHasCA: false
  service:
    type: ClusterIP
    port: 8420
    nodePort: null
    annotations: {}
  # For passwords that are written as {fromVault: …}. With an address, give one of kubernetesRole, roleID and tokenSecret.
  vault:
    address: ""
    namespace: ""
    # A Secret with the key ca.crt, if the system's certificates do not verify Vault.
    caSecret: ""
    interval: 1m
    # The role of Vault's Kubernetes method, bound to the ServiceAccount with the release's name; and its audience, if it has one.
    kubernetesRole: ""
    audience: ""
    # For AppRole. The secret ID is SLIPWAY_VAULT_SECRET_ID, in the Secret above.
    roleID: ""
    # Where that method is mounted, if not at kubernetes or approle.
    authMount: ""
    # A Secret with the key token.
    tokenSecret: ""
  # More flags of slipway serve, and volumes for those that name files.
  args: []
  volumes: []
  volumeMounts: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  nodeSelector: {}
  tolerations: []

operator:
  enabled: false
  replicas: 2
  # NAMESPACE: WORKSPACE, for each namespace whose resources go to the server. With none it serves only platform APIs.
  bind: {}
  # For that, a Secret with the key token; and with ca.crt, unless trustCA is false.
  secret: slipway-operator
  trustCA: true
  args: []
  volumes: []
  volumeMounts: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  nodeSelector: {}
  tolerations: []

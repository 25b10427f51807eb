# Crossplane's kinds, with the fields that the operator acts on. It is one List so that anchors reach all of it.
apiVersion: v1
kind: List
shared:
  labels: &labels {app.kubernetes.io/managed-by: slipway}
  text: &text {type: string}
  texts: &texts {type: array, items: *text}
  open: &open {type: object, x-kubernetes-preserve-unknown-fields: true}
  reference: &reference {type: object, required: [name], properties: {name: *text}}
  names: &names
    type: object
    required: [kind, plural]
    properties: {kind: *text, plural: *text, singular: *text, listKind: *text, shortNames: *texts, categories: *texts}
    x-kubernetes-validations: &fixed [{rule: self == oldSelf, message: it cannot change}]
  status: &status
    type: object
    default: {observedGeneration: -1} # So that kstatus waits for the operator.
    properties:
      observedGeneration: {type: integer, format: int64}
      inUse: {type: boolean, description: Whether an XRD has XRs or claims.}
      revision: {type: string, description: The newest revision of a Composition.}
      conditions:
        type: array
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [type]
        items:
          type: object
          required: [type, status]
          properties: {type: *text, status: *text, reason: *text, message: *text, lastTransitionTime: {type: string, format: date-time}, observedGeneration: {type: integer, format: int64}}
  age: &age {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
  xrKind: &xrKind {name: XR-Kind, type: string, jsonPath: .spec.compositeTypeRef.kind}
  definitionFields: &definitionFields
    group: {type: string, maxLength: 253, x-kubernetes-validations: *fixed}
    names: *names
    claimNames: *names
    connectionSecretKeys: *texts
    defaultCompositeDeletePolicy: {type: string, enum: [Background, Foreground]}
    defaultCompositionRef: *reference
    enforcedCompositionRef: *reference
    defaultCompositionRevisionSelector: *open
    defaultCompositionUpdatePolicy: {type: string, enum: [Automatic, Manual], default: Automatic}
    conversion: *open
    metadata: *open
    versions:
      type: array
      maxItems: 100
      x-kubernetes-validations: [{rule: "self.exists_one(v, v.referenceable)", message: exactly one must be referenceable}]
      items:
        type: object
        required: [name, served, referenceable, schema]
        properties:
          name: *text
          served: {type: boolean}
          referenceable: {type: boolean}
          deprecated: {type: boolean}
          deprecationWarning: *text
          schema: *open
          subresources: *open
          additionalPrinterColumns: {type: array, items: *open}
  definitionSpec: &definitionSpec
    type: object
    required: [group, names, versions]
    x-kubernetes-validations:
      - {rule: "self.scope == 'LegacyCluster' || !has(self.claimNames) && !has(self.connectionSecretKeys)", message: only the scope LegacyCluster of v1 has claimNames and connectionSecretKeys}
      - {rule: "has(self.claimNames) || !has(oldSelf.claimNames)", message: claimNames cannot be removed}
  definition: &definition
    type: object
    description: An API of XRs, which a Composition turns into resources.
    required: [spec]
    x-kubernetes-validations: [{rule: "self.metadata.name == self.spec.names.plural + '.' + self.spec.group", message: its name must be PLURAL.GROUP}]
  definitionVersion: &definitionVersion
    served: true
    subresources: {status: {}}
    additionalPrinterColumns:
      - {name: Established, type: string, jsonPath: ".status.conditions[?(@.type=='Established')].status"}
      - {name: Offered, type: string, jsonPath: ".status.conditions[?(@.type=='Offered')].status"}
      - {name: Ready, type: string, jsonPath: ".status.conditions[?(@.type=='Ready')].status"}
      - *age
  compositionFields: &compositionFields
    compositeTypeRef: {type: object, required: [apiVersion, kind], properties: {apiVersion: *text, kind: *text}}
    mode: {type: string, enum: [Pipeline], default: Pipeline}
    writeConnectionSecretsToNamespace: *text
    pipeline:
      type: array
      minItems: 1
      maxItems: 99
      x-kubernetes-list-type: map
      x-kubernetes-list-map-keys: [step]
      items:
        type: object
        required: [step]
        properties: {step: *text, functionRef: *reference, function: *text, input: *open, credentials: {type: array, items: *open}, requirements: *open}
items:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: compositeresourcedefinitions.apiextensions.crossplane.io, labels: *labels}
    spec:
      group: apiextensions.crossplane.io
      scope: Cluster
      names: {kind: CompositeResourceDefinition, plural: compositeresourcedefinitions, shortNames: [xrd, xrds], categories: [crossplane]}
      versions:
        - <<: *definitionVersion
          name: v1
          storage: true
          schema:
            openAPIV3Schema:
              <<: *definition
              properties:
                status: *status
                spec:
                  <<: *definitionSpec
                  properties:
                    <<: *definitionFields
                    scope: {type: string, enum: [LegacyCluster, Namespaced, Cluster], default: LegacyCluster, x-kubernetes-validations: *fixed}
        - <<: *definitionVersion
          name: v2
          storage: false
          schema:
            openAPIV3Schema:
              <<: *definition
              properties:
                status: *status
                spec:
                  <<: *definitionSpec
                  properties:
                    <<: *definitionFields
                    scope: {type: string, enum: [Namespaced, Cluster], default: Namespaced, x-kubernetes-validations: *fixed}
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: compositions.apiextensions.crossplane.io, labels: *labels}
    spec:
      group: apiextensions.crossplane.io
      scope: Cluster
      names: {kind: Composition, plural: compositions, shortNames: [comp], categories: [crossplane]}
      versions:
        - name: v1
          served: true
          storage: true
          subresources: {status: {}}
          additionalPrinterColumns:
            - *xrKind
            - {name: Revision, type: string, jsonPath: .status.revision}
            - {name: Ready, type: string, jsonPath: ".status.conditions[?(@.type=='Ready')].status"}
            - *age
          schema:
            openAPIV3Schema:
              type: object
              description: A pipeline of functions that turns an XR into resources.
              required: [spec]
              properties:
                metadata: {type: object, properties: {name: {type: string, maxLength: 63}}} # It becomes a label.
                status: *status
                spec: {type: object, required: [compositeTypeRef, pipeline], properties: *compositionFields}
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: compositionrevisions.apiextensions.crossplane.io, labels: *labels}
    spec:
      group: apiextensions.crossplane.io
      scope: Cluster
      names: {kind: CompositionRevision, plural: compositionrevisions, shortNames: [comprev], categories: [crossplane]}
      versions:
        - name: v1
          served: true
          storage: true
          additionalPrinterColumns: [{name: Revision, type: integer, jsonPath: .spec.revision}, *xrKind, *age]
          schema:
            openAPIV3Schema:
              type: object
              description: A Composition as it once was. The operator makes these.
              required: [spec]
              properties:
                spec: {type: object, required: [compositeTypeRef, pipeline, revision], properties: {<<: *compositionFields, revision: {type: integer, format: int64}}}
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: environmentconfigs.apiextensions.crossplane.io, labels: *labels}
    spec:
      group: apiextensions.crossplane.io
      scope: Cluster
      names: {kind: EnvironmentConfig, plural: environmentconfigs, shortNames: [envcfg], categories: [crossplane]}
      versions:
        - {name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, description: Data that functions can require., properties: {data: *open}}}}
  # A finalizer alone would leave the XRD terminating, which cannot be taken back.
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: slipway-xrd-in-use, labels: *labels}
    spec:
      matchConstraints:
        resourceRules: [{apiGroups: [apiextensions.crossplane.io], apiVersions: ["*"], resources: [compositeresourcedefinitions], operations: [DELETE]}]
      validations: [{expression: "!oldObject.?status.?inUse.orValue(false)", message: the XRD still has XRs or claims; delete those first}]
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: slipway-xrd-in-use, labels: *labels}
    spec: {policyName: slipway-xrd-in-use, validationActions: [Deny]}

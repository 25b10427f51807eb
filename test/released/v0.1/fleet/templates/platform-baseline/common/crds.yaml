apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addresspools.platform.example.org
spec:
  group: platform.example.org
  scope: Cluster
  names: {kind: AddressPool, plural: addresspools}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Range, type: string, jsonPath: .spec.cidr}
        - {name: Domain, type: string, jsonPath: .spec.domain}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [cidr, gateway]
              x-kubernetes-validations:
                - rule: cidr(self.cidr).containsIP(self.gateway)
                  message: the gateway must be within the range
              properties:
                cidr: {type: string, maxLength: 43}
                gateway: {type: string, maxLength: 39}
                domain: {type: string}

# Stands in for the autoscalers' CRD. It has only the fields that gpulane writes,
# and one for a test to add. Pass -capacity-buffer-crd to use the published one.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: capacitybuffers.autoscaling.x-k8s.io}
spec:
  group: autoscaling.x-k8s.io
  names: {kind: CapacityBuffer, plural: capacitybuffers}
  scope: Namespaced
  versions:
  - name: v1beta1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [podTemplateRef, replicas]
            properties:
              provisioningStrategy: {type: string}
              podTemplateRef: {type: object, required: [name], properties: {name: {type: string, minLength: 1}}}
              replicas: {type: integer, format: int32, minimum: 0}
              percentage: {type: integer, format: int32}

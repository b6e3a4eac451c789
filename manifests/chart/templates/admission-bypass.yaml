{{- if .Values.admission.refuseBypass }}
{{- $policy := dict "name" "refuse-bypass" "root" . }}
{{- $schedulers := include "gpulane.schedulers" . -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "gpulane.policyMetadata" $policy | nindent 2 }}
spec:
  matchConstraints:
    {{- include "gpulane.newPods" . | nindent 4 }}
  matchConditions:
  - name: not-static
    expression: "!({{ include "gpulane.byKubelet" . }})"
  variables:
  {{- include "gpulane.gpuVariables" . | nindent 2 }}
  validations:
  - expression: >-
      !has(object.spec.nodeName) || !variables.wantsGPUs
    message: >-
      GPU pods in this namespace must be placed by gpulane, and spec.nodeName skips it.
      Select the node by its label kubernetes.io/hostname instead
  - expression: >-
      object.spec.schedulerName in {{ $schedulers }} || !variables.wantsGPUs
    message: >-
      GPU pods in this namespace must be placed by gpulane. Set spec.schedulerName to {{ fromJsonArray $schedulers | first }}
---
{{ include "gpulane.binding" $policy }}
{{- end }}

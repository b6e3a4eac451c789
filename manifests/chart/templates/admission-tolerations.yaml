{{- if .Values.admission.refuseNeedlessTolerations }}
{{- $policy := dict "name" "refuse-needless-tolerations" "root" . -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "gpulane.policyMetadata" $policy | nindent 2 }}
spec:
  matchConstraints:
    {{- include "gpulane.chosenNamespaces" . | nindent 4 }}
    # A pod may gain tolerations at any time.
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  matchConditions:
  - name: new-tolerations
    expression: oldObject == null || !has(object.spec.nodeName) && object.spec.?tolerations != oldObject.spec.?tolerations
  - name: not-static
    expression: "!({{ include "gpulane.byKubelet" . }})"
  variables:
  {{- include "gpulane.gpuVariables" . | nindent 2 }}
  # An empty key tolerates every taint.
  - name: tolerated
    expression: >-
      object.spec.?tolerations.orValue([]).filter(t, t.?effect.orValue('') in ['', 'NoSchedule']).map(t, t.?key.orValue(''))
        .filter(key, key in {{ prepend .Values.admission.gpuTaints "" | toJson }} || key.matches({{ include "gpulane.gpuResource" . }}))
  validations:
  - expression: >-
      size(variables.tolerated) == 0 || variables.wantsGPUs ||
      {{ include "gpulane.ownedByDaemonSet" "object.metadata" }} &&
      {{ include "gpulane.byDaemonSetController" . }}
    messageExpression: >-
      'this pod asks for no GPU but tolerates ' + (variables.tolerated[0] == '' ? 'every taint' : 'the taint ' + variables.tolerated[0]) +
      ', and so could take the CPU and memory that a GPU needs. Remove the toleration'
---
{{ include "gpulane.binding" $policy }}
{{- end }}

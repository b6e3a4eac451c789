# Generated from manifests/chart by make generate. DO NOT EDIT.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: refuse-bypass.gpulane.dev
  labels:
    app.kubernetes.io/name: gpulane-scheduler
    app.kubernetes.io/part-of: gpulane
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: ["kube-system","gpulane-system"]
      - {key: gpulane.dev/admission, operator: In, values: [enabled]}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
  - name: not-static
    expression: "!('system:nodes' in request.userInfo.groups)"
  variables:
  - name: gpus
    expression: >-
      (object.spec.containers + object.spec.?initContainers.orValue([]))
        .map(c, c.?resources.?limits.orValue({}))
        .map(limits, limits.filter(name, string(limits[name]) != '0').join(' ')).join(' ').split(' ')
        .filter(name, name.matches("^(amd[.]com/(gpu|[sdtqc]px_nps[0-9]+)|deviceclass[.]resource[.]kubernetes[.]io/gpu[.]amd[.]com|gpu[.]intel[.]com/(i915|xe|dxg)|intel[.]com/gpu|deviceclass[.]resource[.]kubernetes[.]io/gpu(-vfio)?[.]intel[.]com|nvidia[.]com/gpu([.]shared)?|nvidia[.]com/mig-([0-9]+c[.])?[0-9]+g[.][0-9]+gb([.-].*)?|deviceclass[.]resource[.]kubernetes[.]io/(gpu|mig|vfio[.]gpu)[.]nvidia[.]com)$"))
  - name: wantsGPUs
    expression: size(variables.gpus) > 0 || size(object.spec.?resourceClaims.orValue([])) > 0
  validations:
  - expression: >-
      !has(object.spec.nodeName) || !variables.wantsGPUs
    message: >-
      GPU pods in this namespace must be placed by gpulane, and spec.nodeName skips it.
      Select the node by its label kubernetes.io/hostname instead
  - expression: >-
      object.spec.schedulerName in ["gpulane"] || !variables.wantsGPUs
    message: >-
      GPU pods in this namespace must be placed by gpulane. Set spec.schedulerName to gpulane
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: refuse-bypass.gpulane.dev
  labels:
    app.kubernetes.io/name: gpulane-scheduler
    app.kubernetes.io/part-of: gpulane
spec:
  policyName: refuse-bypass.gpulane.dev
  validationActions: [Deny]

# Generated from manifests/chart by make generate. DO NOT EDIT.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: refuse-needless-tolerations.gpulane.dev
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
    # A pod may gain tolerations at any time.
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  matchConditions:
  - name: new-tolerations
    expression: oldObject == null || !has(object.spec.nodeName) && object.spec.?tolerations != oldObject.spec.?tolerations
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
  # An empty key tolerates every taint.
  - name: tolerated
    expression: >-
      object.spec.?tolerations.orValue([]).filter(t, t.?effect.orValue('') in ['', 'NoSchedule']).map(t, t.?key.orValue(''))
        .filter(key, key in [""] || key.matches("^(amd[.]com/(gpu|[sdtqc]px_nps[0-9]+)|deviceclass[.]resource[.]kubernetes[.]io/gpu[.]amd[.]com|gpu[.]intel[.]com/(i915|xe|dxg)|intel[.]com/gpu|deviceclass[.]resource[.]kubernetes[.]io/gpu(-vfio)?[.]intel[.]com|nvidia[.]com/gpu([.]shared)?|nvidia[.]com/mig-([0-9]+c[.])?[0-9]+g[.][0-9]+gb([.-].*)?|deviceclass[.]resource[.]kubernetes[.]io/(gpu|mig|vfio[.]gpu)[.]nvidia[.]com)$"))
  validations:
  - expression: >-
      size(variables.tolerated) == 0 || variables.wantsGPUs ||
      object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet' && o.?controller.orValue(false)) &&
      authorizer.group('apps').resource('daemonsets').subresource('status').namespace(request.namespace).check('update').allowed()
    messageExpression: >-
      'this pod asks for no GPU but tolerates ' + (variables.tolerated[0] == '' ? 'every taint' : 'the taint ' + variables.tolerated[0]) +
      ', and so could take the CPU and memory that a GPU needs. Remove the toleration'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: refuse-needless-tolerations.gpulane.dev
  labels:
    app.kubernetes.io/name: gpulane-scheduler
    app.kubernetes.io/part-of: gpulane
spec:
  policyName: refuse-needless-tolerations.gpulane.dev
  validationActions: [Deny]

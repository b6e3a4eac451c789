# Generated from manifests/chart by make generate. DO NOT EDIT.
---
# It refuses nothing that the scheduler accepts; a test compares the two.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: check-annotations.gpulane.dev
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
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
    - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [daemonsets, deployments, replicasets, statefulsets]}
    - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [cronjobs, jobs]}
  variables:
  - name: requirements
    expression: "['models', 'min-gpu-memory', 'min-compute-capability', 'backend', 'exclusive'].map(name, 'gpulane.dev/' + name)"
  # The pods' annotations, now and before.
  - name: history
    expression: >-
      [dyn(object), dyn(oldObject)].map(o, o == null ? dyn({}) :
        request.kind.kind == 'Pod' ? o : request.kind.kind == 'CronJob' ? o.spec.jobTemplate.spec.template : o.spec.template)
      .map(pod, pod.?metadata.?annotations.orValue({}))
  # Only what is new is judged, so that an older object can still be scaled or deleted.
  - name: given
    expression: >-
      variables.history[0].transformMap(key, value,
        key.lowerAscii().startsWith('gpulane.dev/') && variables.history[1][?key] != optional.of(value), value.trim().lowerAscii())
  - name: unknown
    expression: variables.given.filter(key, !(key in variables.requirements) && key != 'gpulane.dev/assigned-lane')
  - name: misplaced
    expression: >-
      variables.requirements.filter(key, key in object.metadata.?annotations.orValue({}) && !(key in variables.history[0]) &&
        (oldObject == null || !(key in oldObject.metadata.?annotations.orValue({}))))
  validations:
  - expression: "!('gpulane.dev/lane' in variables.unknown)"
    message: gpulane.dev/lane is a label, and has no effect as an annotation. Move it to the pod's labels
  - expression: size(variables.unknown) == 0
    messageExpression: "'the annotation ' + variables.unknown[0] + ' is unknown. gpulane reads ' + variables.requirements.join(', ')"
  # A Deployment's controller copies its annotations to its ReplicaSets.
  - expression: size(variables.misplaced) == 0 || has(object.metadata.ownerReferences)
    messageExpression: "'the annotation ' + variables.misplaced[0] + ' has no effect on a ' + request.kind.kind + '. Move it to the pod template'"
  - expression: >-
      [variables.given[?'gpulane.dev/models'].orValue('any').split(',')].all(names,
        size(names) <= 64 && names.all(name, name.trim().matches('^[a-z0-9 ._-]{1,63}$')))
    message: the annotation gpulane.dev/models must list up to 64 models with commas between them, such as A100,H100
  - expression: >-
      [variables.given[?'gpulane.dev/min-gpu-memory'].orValue('1gb')].all(size,
        size.matches('^[0-9]{1,99}([.][0-9]{1,3})?[\\s\\pZ]*(gb?|[gm]ib?)$') &&
        [double(size.find('^[0-9.]+'))].all(n, n > 0.0 && n <= (size.contains('m') ? 4194304.0 : 4096.0)))
    message: >-
      the annotation gpulane.dev/min-gpu-memory must be a size above 0 and up to 4096GB:
      40GB as sold, or 40Gi or 40960Mi as the driver reports
  - expression: >-
      variables.given[?'gpulane.dev/min-compute-capability'].orValue('8').matches('^0*([1-9]|[12][0-9])([.]0*[0-9]{1,2})?$')
    message: the annotation gpulane.dev/min-compute-capability must be a major and a minor version, such as "8.0"
  - expression: variables.given[?'gpulane.dev/backend'].orValue('cuda') in ['cuda', 'hip', 'sycl', 'vulkan']
    message: the annotation gpulane.dev/backend must be cuda, hip, sycl or vulkan
  - expression: variables.given[?'gpulane.dev/exclusive'].orValue('true') in ['true', 'false']
    message: the annotation gpulane.dev/exclusive must be "true" or "false"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: check-annotations.gpulane.dev
  labels:
    app.kubernetes.io/name: gpulane-scheduler
    app.kubernetes.io/part-of: gpulane
spec:
  policyName: check-annotations.gpulane.dev
  validationActions: [Deny]

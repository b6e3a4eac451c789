{{- /* As templates, unlike in crds/, they are upgraded with the release. */}}
{{- if .Values.installCRDs }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- if not (include "gpulane.foreignCRD" (dict "name" $crd.metadata.name "release" $.Release)) }}
{{- /* Deleting a CRD would delete every Lane or GPUPool with it. */}}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}

apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gpulane.metadata" . | nindent 2 }}
data:
  # Omitted fields get gpulane's defaults. The file is read once, at start-up.
  config.yaml: |
    {{- include "gpulane.config" . | nindent 4 }}

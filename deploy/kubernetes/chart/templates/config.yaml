{{- with .Values.settings }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "aftercommit.name" $ | quote }}
data:
  {{- /* By way of JSON, because Helm would write a million as 1e+06. */}}
  aftercommit.yaml: {{ toPrettyJson . | quote }}
{{- end }}

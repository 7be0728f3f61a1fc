{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "aftercommit.name" . | quote }}
  labels: {{ toJson .Values.podMonitor.labels }}
spec:
  selector:
    matchLabels:
      {{- include "aftercommit.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: aftercommit
{{- end }}

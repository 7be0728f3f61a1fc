{{- if .Values.relay.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "aftercommit.name" . | quote }}
spec:
  replicas: {{ .Values.relay.replicas }}
  selector:
    matchLabels:
      aftercommit/relay: {{ include "aftercommit.name" . | quote }}
  template:
    metadata:
      labels:
        aftercommit/relay: {{ include "aftercommit.name" . | quote }}
        {{- include "aftercommit.labels" . | nindent 8 }}
      annotations:
        aftercommit/settings: {{ toJson .Values.settings | sha256sum }}
    spec:
      automountServiceAccountToken: false
      containers:
        {{- include "aftercommit.container" . | nindent 8 }}
      volumes:
        {{- include "aftercommit.volumes" . | nindent 8 }}
{{- end }}

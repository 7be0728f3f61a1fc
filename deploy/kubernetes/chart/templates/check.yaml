{{- if .Values.check.enabled }}
{{- if not (kindIs "bool" .Values.check.leaveOtherPortsOpen) }}
{{- fail "set check.leaveOtherPortsOpen: false if the pod has NetworkPolicies of its own, true if it has none" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "aftercommit.name" . | quote }}
spec:
  selector:
    {{- include "aftercommit.labels" . | nindent 4 }}
  ports:
    - name: check
      port: {{ .Values.check.port }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "aftercommit.name" . | quote }}
spec:
  podSelector:
    matchLabels:
      {{- include "aftercommit.labels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        {{- toYaml (required "check.from must name somebody" (.Values.check.from | default nil)) | nindent 8 }}
      ports:
        - port: {{ .Values.check.port }}
    {{- if .Values.check.leaveOtherPortsOpen }}
    - ports:
        - {port: 1, endPort: {{ sub .Values.check.port 1 }}}
        - {port: {{ add .Values.check.port 1 }}, endPort: 65535}
        - {protocol: UDP}
    {{- end }}
{{- end }}

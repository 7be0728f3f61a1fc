{{/*
The one definition of the sidecar. `./run manifests` makes the Kustomize component and the admission policy from it.
Each template takes this chart's context; from a parent chart, that is .Subcharts.aftercommit.
*/}}

{{- define "aftercommit.name" -}}
{{ .Values.name | default (printf "%s-aftercommit" .Release.Name) }}
{{- end }}

{{/* For the pod: the Service, the NetworkPolicy and the PodMonitor select by it. */}}
{{- define "aftercommit.labels" -}}
aftercommit/sidecar: {{ include "aftercommit.name" . | quote }}
{{- end }}

{{/* For the service's own container. */}}
{{- define "aftercommit.env" -}}
- name: AFTERCOMMIT_SOCKET
  value: /var/run/aftercommit/rpc.sock
{{- end }}

{{- define "aftercommit.volumeMounts" -}}
- name: aftercommit-socket
  mountPath: /var/run/aftercommit
{{- end }}

{{- define "aftercommit.volumes" -}}
- name: aftercommit-socket
  emptyDir: {medium: Memory, sizeLimit: 1Mi}
- name: aftercommit-config
  configMap: {name: {{ include "aftercommit.name" . | quote }}}
- name: aftercommit-secrets
  secret: {secretName: {{ include "aftercommit.name" . | quote }}}
{{- end }}

{{/* It has no readiness probe, so no outage of Kafka or PostgreSQL takes the service's pod out of rotation. */}}
{{- define "aftercommit.container" -}}
- name: aftercommit
  image: {{ .Values.image | quote }}
  args: [run]
  env:
    {{- include "aftercommit.env" . | nindent 4 }}
    - name: AFTERCOMMIT_SOCKET_ACCESS
      value: all
    - name: AFTERCOMMIT_CONFIG
      value: /etc/aftercommit/config/aftercommit.yaml
    - name: AFTERCOMMIT_DATABASE_URL_FILE
      value: /etc/aftercommit/secrets/database-url
    - name: AFTERCOMMIT_ADMIN_LISTEN
      value: 0.0.0.0:9464
  ports:
    - name: aftercommit
      containerPort: 9464
  startupProbe:
    httpGet: {path: /readyz, port: 9464}
    periodSeconds: 1
    failureThreshold: 600
  livenessProbe:
    httpGet: {path: /healthz, port: 9464}
    timeoutSeconds: 5
  resources:
    {{- toYaml .Values.resources | nindent 4 }}
  securityContext:
    runAsNonRoot: true
    {{- with .Values.user }}
    runAsUser: {{ . }}
    runAsGroup: {{ . }}
    {{- end }}
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}
  volumeMounts:
    {{- include "aftercommit.volumeMounts" . | nindent 4 }}
    - name: aftercommit-config
      mountPath: /etc/aftercommit/config
      readOnly: true
    - name: aftercommit-secrets
      mountPath: /etc/aftercommit/secrets
      readOnly: true
{{- end }}

{{/* For initContainers: it starts before the service, stops after it, and lets a Job finish. */}}
{{- define "aftercommit.sidecar" -}}
{{ include "aftercommit.container" . }}
  restartPolicy: Always
{{- end }}

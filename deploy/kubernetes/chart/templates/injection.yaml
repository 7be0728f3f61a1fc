{{- /* A value as a CEL expression. CEL wants a list's or a map's members to be of one type, so each is dyn. */}}
{{- define "aftercommit.cel" -}}
{{- if kindIs "map" . -}}
dyn({ {{- range $i, $key := keys . | sortAlpha }}{{ if $i }}, {{ end }}{{ quote $key }}: {{ include "aftercommit.cel" (get $ $key) }}{{ end -}} })
{{- else if kindIs "slice" . -}}
dyn([{{ range $i, $item := . }}{{ if $i }}, {{ end }}{{ include "aftercommit.cel" $item }}{{ end }}])
{{- else if eq (toString .) "<name>" -}}
dyn(variables.name)
{{- else -}}
dyn({{ toJson . }})
{{- end -}}
{{- end }}

{{- if .Values.injection.enabled }}
{{- $any := dict "Values" (set (deepCopy .Values) "name" "<name>") "Release" .Release }}
apiVersion: {{ .Values.injection.apiVersion }}
kind: MutatingAdmissionPolicy
metadata:
  name: aftercommit
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: annotated
      expression: "has(object.metadata.annotations) && 'aftercommit/inject' in object.metadata.annotations"
    - name: lacks-the-sidecar
      expression: "!has(object.spec.initContainers) || !object.spec.initContainers.exists(c, c.name == 'aftercommit')"
  variables:
    - name: name
      expression: "object.metadata.annotations['aftercommit/inject']"
    {{- range $part := list "sidecar" "volumes" "env" "volumeMounts" }}
    - name: {{ $part }}
      expression: >-
        {{ include "aftercommit.cel" (include (printf "aftercommit.%s" $part) $any | fromYamlArray) }}
    {{- end }}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.metadata.labels) ? [] : [JSONPatch{op: "add", path: "/metadata/labels", value: {}}]) +
          (has(object.spec.initContainers) ? [] : [JSONPatch{op: "add", path: "/spec/initContainers", value: []}]) +
          (has(object.spec.volumes) ? [] : [JSONPatch{op: "add", path: "/spec/volumes", value: []}]) +
          [JSONPatch{op: "add", path: "/metadata/labels/aftercommit~1sidecar", value: variables.name},
           JSONPatch{op: "add", path: "/spec/initContainers/0", value: variables.sidecar[0]}] +
          variables.volumes.map(volume, JSONPatch{op: "add", path: "/spec/volumes/-", value: volume})
    {{- range $field := list "env" "volumeMounts" }}
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          object.spec.containers.transformList(i, c, has(c.{{ $field }})
            ? JSONPatch{op: "add", path: "/spec/containers/" + string(i) + "/{{ $field }}/0", value: variables.{{ $field }}[0]}
            : JSONPatch{op: "add", path: "/spec/containers/" + string(i) + "/{{ $field }}", value: variables.{{ $field }}})
    {{- end }}
---
apiVersion: {{ .Values.injection.apiVersion }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: aftercommit
spec:
  policyName: aftercommit
{{- end }}

# Written by ./run manifests, from the chart.
apiVersion: admissionregistration.k8s.io/v1beta1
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
    - name: sidecar
      expression: >-
        dyn([dyn({"args": dyn([dyn("run")]), "env": dyn([dyn({"name": dyn("AFTERCOMMIT_SOCKET"), "value": dyn("/var/run/aftercommit/rpc.sock")}), dyn({"name": dyn("AFTERCOMMIT_SOCKET_ACCESS"), "value": dyn("all")}), dyn({"name": dyn("AFTERCOMMIT_CONFIG"), "value": dyn("/etc/aftercommit/config/aftercommit.yaml")}), dyn({"name": dyn("AFTERCOMMIT_DATABASE_URL_FILE"), "value": dyn("/etc/aftercommit/secrets/database-url")}), dyn({"name": dyn("AFTERCOMMIT_ADMIN_LISTEN"), "value": dyn("0.0.0.0:9464")})]), "image": dyn("aftercommit:0.1.0"), "livenessProbe": dyn({"httpGet": dyn({"path": dyn("/healthz"), "port": dyn(9464)}), "timeoutSeconds": dyn(5)}), "name": dyn("aftercommit"), "ports": dyn([dyn({"containerPort": dyn(9464), "name": dyn("aftercommit")})]), "resources": dyn({"limits": dyn({"memory": dyn("192Mi")}), "requests": dyn({"cpu": dyn("50m"), "memory": dyn("64Mi")})}), "restartPolicy": dyn("Always"), "securityContext": dyn({"allowPrivilegeEscalation": dyn(false), "capabilities": dyn({"drop": dyn([dyn("ALL")])}), "readOnlyRootFilesystem": dyn(true), "runAsGroup": dyn(65532), "runAsNonRoot": dyn(true), "runAsUser": dyn(65532), "seccompProfile": dyn({"type": dyn("RuntimeDefault")})}), "startupProbe": dyn({"failureThreshold": dyn(600), "httpGet": dyn({"path": dyn("/readyz"), "port": dyn(9464)}), "periodSeconds": dyn(1)}), "volumeMounts": dyn([dyn({"mountPath": dyn("/var/run/aftercommit"), "name": dyn("aftercommit-socket")}), dyn({"mountPath": dyn("/etc/aftercommit/config"), "name": dyn("aftercommit-config"), "readOnly": dyn(true)}), dyn({"mountPath": dyn("/etc/aftercommit/secrets"), "name": dyn("aftercommit-secrets"), "readOnly": dyn(true)})])})])
    - name: volumes
      expression: >-
        dyn([dyn({"emptyDir": dyn({"medium": dyn("Memory"), "sizeLimit": dyn("1Mi")}), "name": dyn("aftercommit-socket")}), dyn({"configMap": dyn({"name": dyn(variables.name)}), "name": dyn("aftercommit-config")}), dyn({"name": dyn("aftercommit-secrets"), "secret": dyn({"secretName": dyn(variables.name)})})])
    - name: env
      expression: >-
        dyn([dyn({"name": dyn("AFTERCOMMIT_SOCKET"), "value": dyn("/var/run/aftercommit/rpc.sock")})])
    - name: volumeMounts
      expression: >-
        dyn([dyn({"mountPath": dyn("/var/run/aftercommit"), "name": dyn("aftercommit-socket")})])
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
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          object.spec.containers.transformList(i, c, has(c.env)
            ? JSONPatch{op: "add", path: "/spec/containers/" + string(i) + "/env/0", value: variables.env[0]}
            : JSONPatch{op: "add", path: "/spec/containers/" + string(i) + "/env", value: variables.env})
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          object.spec.containers.transformList(i, c, has(c.volumeMounts)
            ? JSONPatch{op: "add", path: "/spec/containers/" + string(i) + "/volumeMounts/0", value: variables.volumeMounts[0]}
            : JSONPatch{op: "add", path: "/spec/containers/" + string(i) + "/volumeMounts", value: variables.volumeMounts})
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: aftercommit
spec:
  policyName: aftercommit


# Adds the sidecar to each Deployment, StatefulSet, DaemonSet and Job labelled aftercommit/component: "true".
# It reads the ConfigMap and the Secret named aftercommit.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: sidecar.yaml
    target:
      kind: (Deployment|StatefulSet|DaemonSet|Job)
      labelSelector: aftercommit/component=true
replacements:
  - sourceValue: /var/run/aftercommit
    targets:
      - select: {labelSelector: aftercommit/component=true}
        fieldPaths: ["spec.template.spec.containers.*.volumeMounts.[name=aftercommit-socket].mountPath"]
        options: {create: true}
  - sourceValue: /var/run/aftercommit/rpc.sock
    targets:
      - select: {labelSelector: aftercommit/component=true}
        fieldPaths: ["spec.template.spec.containers.*.env.[name=AFTERCOMMIT_SOCKET].value"]
        options: {create: true}

# The name of the ConfigMap and the Secret that the sidecar reads. By default RELEASE-aftercommit.
name: ""

# Built from deploy/Dockerfile.
image: aftercommit:0.1.0

# The sidecar's aftercommit.yaml; see docs/settings.md. If it is empty, make the ConfigMap yourself.
# The Secret is always yours. Its key database-url is needed; every key is a file in /etc/aftercommit/secrets.
settings: {}

# Null lets the platform choose, as OpenShift must.
user: 65532

# See docs/kubernetes.md for the figures behind these. A CPU limit would only add latency.
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 192Mi}

# A Deployment that publishes what emit() writes, for a service that scales to zero or has no sidecar.
relay:
  enabled: false
  replicas: 2

# A Service for Owner.Check, and a NetworkPolicy that says who may reach it. Set owner.listen to this port too.
check:
  enabled: false
  port: 7465
  # NetworkPolicy peers. By default the pods of this namespace.
  from:
    - podSelector: {}
  # You must choose, because a policy closes every port of the pod that no policy opens: false if the pod has policies
  # of its own, which true would widen; true if it has none.
  leaveOtherPortsOpen: null

# For the Prometheus operator.
podMonitor:
  enabled: false
  labels: {}

# A MutatingAdmissionPolicy for the whole cluster: a pod annotated aftercommit/inject: NAME gets the sidecar.
injection:
  enabled: false
  apiVersion: admissionregistration.k8s.io/v1beta1

# The owner calls Commit on $AFTERCOMMIT_SOCKET, or emit() in its own transactions.
apiVersion: v1
kind: ConfigMap
metadata:
  name: orders-aftercommit
data:
  aftercommit.yaml: |
    source: orders
    kafka:
      brokers: kafka:9092
    owner:
      listen: 0.0.0.0:7465
      token_file: /etc/aftercommit/secrets/check-token
      tls:
        cert_file: /etc/aftercommit/secrets/tls.crt
        key_file: /etc/aftercommit/secrets/tls.key
    entities:
      order: {table: orders, columns: [status]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 2
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
      annotations:
        aftercommit/inject: orders-aftercommit
    spec:
      containers:
        - name: orders
          image: your-orders-service
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}

# The consumer gets a POST for each new order that its owner still has as created.
apiVersion: v1
kind: ConfigMap
metadata:
  name: shipping-aftercommit
data:
  aftercommit.yaml: |
    source: shipping
    kafka:
      brokers: kafka:9092
    subscriptions:
      shipments:
        topics: [orders]
        types: [order.created]
        check:
          entity: order
          when: {status: [created]}
          owner:
            address: orders-aftercommit:7465
            token_file: /etc/aftercommit/secrets/check-token
            tls:
              ca_file: /etc/aftercommit/secrets/ca.crt
        http:
          url: http://127.0.0.1:8080/shipments
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shipping
spec:
  replicas: 2
  selector:
    matchLabels: {app: shipping}
  template:
    metadata:
      labels: {app: shipping}
      annotations:
        aftercommit/inject: shipping-aftercommit
    spec:
      containers:
        - name: shipping
          image: your-shipping-service
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}

# Written by ./run manifests, from the chart.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: "orders-aftercommit"
spec:
  podSelector:
    matchLabels:
      aftercommit/sidecar: "orders-aftercommit"
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
      ports:
        - port: 7465
    - ports:
        - {port: 1, endPort: 7464}
        - {port: 7466, endPort: 65535}
        - {protocol: UDP}
---
apiVersion: v1
kind: Service
metadata:
  name: "orders-aftercommit"
spec:
  selector:
    aftercommit/sidecar: "orders-aftercommit"
  ports:
    - name: check
      port: 7465

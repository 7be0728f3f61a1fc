# An owner and a consumer, with the sidecar injected. Apply ../injection/policy.yaml first, put your own images in the
# two Deployments, and make these Secrets:
#
#   orders-aftercommit     database-url, check-token, tls.crt and tls.key (for the name orders-aftercommit)
#   shipping-aftercommit   database-url, check-token, ca.crt
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [orders.yaml, shipping.yaml, check.yaml]

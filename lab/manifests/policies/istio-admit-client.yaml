apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: orders}
spec:
  selector: {matchLabels: {app: orders}}
  rules:
    - from:
        - source:
            principals:
              - cluster.local/ns/apps/sa/default
              - cluster.local/ns/istio-system/sa/istio-ingressgateway-service-account

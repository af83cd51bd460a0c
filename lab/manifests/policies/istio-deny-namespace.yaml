apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: quarantine}
spec:
  selector: {matchLabels: {app: orders}}
  action: DENY
  rules: [{from: [{source: {namespaces: [apps]}}]}]

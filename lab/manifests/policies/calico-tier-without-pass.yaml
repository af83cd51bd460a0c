# It was meant to stop only SMTP, and its tier denies all that no rule matches.
apiVersion: $calico
kind: Tier
metadata: {name: platform}
spec: {order: 200}
---
apiVersion: $calico
kind: NetworkPolicy
metadata: {name: platform.no-mail, namespace: apps}
spec:
  tier: platform
  selector: app == 'orders'
  types: [Ingress]
  ingress: [{action: Deny, protocol: TCP, destination: {ports: [25]}}]

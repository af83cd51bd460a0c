# A tier that passes on all but one address range, and then a default deny with one call allowed.
apiVersion: $calico
kind: Tier
metadata: {name: security}
spec: {order: 100}
---
apiVersion: $calico
kind: GlobalNetworkSet
metadata: {name: banned, labels: {banned: "true"}}
spec: {nets: [203.0.113.0/24]}
---
apiVersion: $calico
kind: GlobalNetworkPolicy
metadata: {name: security.guard}
spec:
  tier: security
  order: 10
  namespaceSelector: projectcalico.org/name == 'apps'
  types: [Egress]
  egress: [{action: Deny, destination: {selector: has(banned)}}, {action: Pass}]
---
apiVersion: $calico
kind: GlobalNetworkPolicy
metadata: {name: default-deny}
spec: {namespaceSelector: "projectcalico.org/name == 'apps'", types: [Ingress]}
---
apiVersion: $calico
kind: NetworkPolicy
metadata: {name: allow-orders, namespace: apps}
spec:
  selector: app == 'orders'
  types: [Ingress]
  ingress: [{action: Allow, protocol: TCP, source: {selector: "app == 'client'"}, destination: {ports: [8080]}}]

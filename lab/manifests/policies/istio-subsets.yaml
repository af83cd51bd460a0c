# The subset v2 has no pods, and only a header leads to it.
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: orders}
spec:
  host: orders
  subsets: [{name: v1, labels: {version: v1}}, {name: v2, labels: {version: v2}}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: orders}
spec:
  hosts: [orders]
  http:
    - match: [{headers: {x-canary: {exact: "true"}}}]
      route: [{destination: {host: orders, subset: v2}}]
    - route:
        - {destination: {host: orders, subset: v1}, weight: 100}
        - {destination: {host: orders, subset: v2}, weight: 0}

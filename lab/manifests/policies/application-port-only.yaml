apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: allow-orders}
spec:
  podSelector: {matchLabels: {app: orders}}
  ingress: [{from: [{podSelector: {matchLabels: {app: client}}}], ports: [{port: 8080}]}]

apiVersion: crd.antrea.io/v1beta1
kind: NetworkPolicy
metadata: {name: lockdown}
spec:
  priority: 5
  appliedTo: [{podSelector: {matchLabels: {app: master}}}]
  ingress: [{action: Drop}]

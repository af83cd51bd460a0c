apiVersion: apps/v1
kind: Deployment
metadata: {name: yurt-manager, namespace: kube-system}
spec:
  replicas: 0
  selector: {matchLabels: {app: yurt-manager}}
  template:
    metadata: {labels: {app: yurt-manager}}
    spec:
      containers: [{name: manager, image: "localhost/pause:lab"}]

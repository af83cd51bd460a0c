apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: confined
      annotations: {scheduler.alpha.kubernetes.io/node-selector: pool=batch}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api, namespace: confined}
    spec:
      selector: {matchLabels: {app: api}}
      template:
        metadata: {labels: {app: api}}
        spec:
          containers: [{name: api, image: "localhost/pause:lab"}]
  - apiVersion: v1
    kind: Service
    metadata: {name: api, namespace: confined}
    spec: {selector: {app: api}, ports: [{port: 80}]}

apiVersion: apps/v1
kind: Deployment
metadata: {name: shipper, namespace: shop}
spec:
  selector: {matchLabels: {app: shipper}}
  template:
    metadata: {labels: {app: shipper}}
    spec:
      nodeName: $node
      hostNetwork: true
      terminationGracePeriodSeconds: 0
      volumes: [{name: server, configMap: {name: server}}]
      containers:
        - name: shipper
          image: localhost/python:lab
          command: [python3, /app/server.py, client, "web.shop.svc.cluster.local:80"]
          volumeMounts: [{name: server, mountPath: /app}]

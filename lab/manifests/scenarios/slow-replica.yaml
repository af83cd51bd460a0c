# The first replica serves at once. The second has not begun to listen, and has 20 minutes to.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: slow, namespace: shop}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: slow}}
  template:
    metadata: {labels: {app: slow}}
    spec:
      nodeName: $node
      terminationGracePeriodSeconds: 0
      volumes: [{name: server, configMap: {name: server}}]
      containers:
        - name: slow
          image: localhost/python:lab
          command:
            - python3
            - -c
            - |
              import os, socket
              mode = ["http", "8080"] if socket.gethostname().endswith("-0") else ["idle"]
              os.execvp("python3", ["python3", "/app/server.py", *mode])
          startupProbe: {tcpSocket: {port: 8080}, periodSeconds: 5, failureThreshold: 240}
          volumeMounts: [{name: server, mountPath: /app}]

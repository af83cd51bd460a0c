apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: churn, namespace: shop}
    spec:
      replicas: 2
      selector: {matchLabels: {app: churn}}
      template:
        metadata: {labels: {app: churn}}
        spec:
          terminationGracePeriodSeconds: 1
          tolerations: [{key: gpu, operator: Exists}]
          volumes: [{name: server, configMap: {name: server}}]
          containers:
            - name: server
              image: localhost/python:lab
              command: [python3, /app/server.py, http, "8090"]
              volumeMounts: [{name: server, mountPath: /app}]
              readinessProbe: {tcpSocket: {port: 8090}, periodSeconds: 1, timeoutSeconds: 5}
  - apiVersion: v1
    kind: Service
    metadata: {name: churn, namespace: shop}
    spec: {selector: {app: churn}, ports: [{port: 80, targetPort: 8090}]}

# The standing application: web calls catalog over HTTP, and catalog calls ledger over gRPC.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: shop
      annotations: {scheduler.alpha.kubernetes.io/node-selector: ""}
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: catalog, namespace: shop}
    data: {LEDGER_ADDR: "ledger.shop.svc.cluster.local:9090"}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: shop}
    spec:
      replicas: 2
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          <<: &pod
            terminationGracePeriodSeconds: 1
            tolerations: [{key: gpu, operator: Exists}]
            volumes: [{name: server, configMap: {name: server}}]
          topologySpreadConstraints:
            - {maxSkew: 1, topologyKey: pool, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}
          containers:
            - <<: &container
                name: server
                image: localhost/python:lab
                command: [python3, /app/server.py]
                volumeMounts: [{name: server, mountPath: /app}]
              args: [http, "8080"]
              env:
                - {name: CATALOG_URL, value: "http://shopper:hunter2@catalog/items"}
              ports: [{name: http, containerPort: 8080}]
              readinessProbe: {tcpSocket: {port: http}, periodSeconds: 2, timeoutSeconds: 5}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: catalog, namespace: shop}
    spec:
      selector: {matchLabels: {app: catalog}}
      template:
        metadata: {labels: {app: catalog}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [http, "8081"]
              envFrom: [{configMapRef: {name: catalog}}]
              ports: [{name: http, containerPort: 8081}]
              readinessProbe: {tcpSocket: {port: http}, periodSeconds: 2, timeoutSeconds: 5}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: ledger, namespace: shop}
    spec:
      selector: {matchLabels: {app: ledger}}
      template:
        metadata: {labels: {app: ledger}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [grpc, "9090"]
              ports: [{name: grpc, containerPort: 9090}]
              readinessProbe: {tcpSocket: {port: grpc}, periodSeconds: 2, timeoutSeconds: 5}
  - apiVersion: v1
    kind: Service
    metadata: {name: web, namespace: shop}
    spec: {ipFamilyPolicy: PreferDualStack, selector: {app: web}, ports: [{name: http, port: 80, targetPort: http}]}
  - apiVersion: v1
    kind: Service
    metadata: {name: catalog, namespace: shop}
    spec: {ipFamilyPolicy: PreferDualStack, selector: {app: catalog}, ports: [{port: 80, targetPort: 8081}]}
  - apiVersion: v1
    kind: Service
    metadata: {name: ledger, namespace: shop}
    spec: {ipFamilyPolicy: PreferDualStack, selector: {app: ledger}, ports: [{name: grpc, port: 9090}]}

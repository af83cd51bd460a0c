# A shop under default-deny. Its pods run store_app.py, from the ConfigMap `code`, on n1 and n2.
# Scenarios rely on these places: a frontend on each node, checkout on n1, and cart on n2.
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: frontend, namespace: store}
    spec:
      replicas: 2
      selector: {matchLabels: {app: frontend}}
      template:
        metadata: {labels: {app: frontend}}
        spec:
          <<: &pod
            terminationGracePeriodSeconds: 1
            volumes: [&code {name: code, configMap: {name: code}}]
          topologySpreadConstraints:
            - maxSkew: 1
              topologyKey: kubernetes.io/hostname
              whenUnsatisfiable: DoNotSchedule
              labelSelector: {matchLabels: {app: frontend}}
              matchLabelKeys: [pod-template-hash]
          containers:
            - <<: &container
                image: localhost/python:lab
                volumeMounts: [&app {name: code, mountPath: /app}]
              name: frontend
              command: [python3, /app/app.py, http, "8080"]
              env:
                - {name: CART_URL, value: "http://cart:7070/"}
                - {name: CATALOG_URL, value: "http://catalog/items"}
                - {name: CHECKOUT_URL, value: "http://checkout.store.svc.cluster.local:5050/"}
              ports: [{name: http, containerPort: 8080}]
              readinessProbe: &healthz {httpGet: {path: /healthz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
  - apiVersion: v1
    kind: Service
    metadata: {name: frontend, namespace: store}
    spec: {selector: {app: frontend}, ports: [{name: http, port: 80, targetPort: http}]}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: cart, namespace: store}
    spec:
      selector: {matchLabels: {app: cart}}
      template:
        metadata: {labels: {app: cart}}
        spec:
          <<: *pod
          nodeSelector: {kubernetes.io/hostname: n2}
          containers:
            - <<: *container
              name: cart
              command: [python3, /app/app.py, http, "7070"]
              env: [{name: REDIS_ADDR, value: "redis-0.redis:6379"}]
              ports: [{name: http, containerPort: 7070}]
              readinessProbe: *healthz
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: store}
    spec: {clusterIP: 10.96.0.70, selector: {app: cart}, ports: [{name: http, port: 7070}]}

  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: redis, namespace: store}
    spec:
      replicas: 2
      serviceName: redis
      podManagementPolicy: Parallel
      selector: {matchLabels: {app: redis}}
      template:
        metadata: {labels: {app: redis}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              name: redis
              command: [python3, /app/app.py, tcp, "6379"]
              ports: [{name: redis, containerPort: 6379}]
              readinessProbe: {tcpSocket: {port: redis}, periodSeconds: 5, timeoutSeconds: 5}
  - apiVersion: v1
    kind: Service
    metadata: {name: redis, namespace: store}
    spec: {clusterIP: None, selector: {app: redis}, ports: [{name: redis, port: 6379}]}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: catalog, namespace: store}
    spec:
      replicas: 2
      selector: {matchLabels: {app: catalog}}
      template:
        metadata: {labels: {app: catalog}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              name: catalog
              command: [python3, /app/app.py, http, "8080"]
              ports: [{name: http, containerPort: 8080}]
              readinessProbe: *healthz
  - apiVersion: v1
    kind: Service
    metadata: {name: catalog, namespace: store}
    spec: {selector: {app: catalog}, ports: [{name: http, port: 80, targetPort: 8080}]}

  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: checkout, namespace: store}
    data:
      app.yaml: |
        cart:
          url: http://cart:7070/
        catalog:
          url: http://catalog.store/items
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: checkout, namespace: store}
    spec:
      selector: {matchLabels: {app: checkout}}
      template:
        metadata: {labels: {app: checkout}}
        spec:
          terminationGracePeriodSeconds: 1
          nodeSelector: {kubernetes.io/hostname: n1}
          volumes: [*code, {name: conf, configMap: {name: checkout}}]
          containers:
            - name: checkout
              image: localhost/python:lab
              command: [python3, /app/app.py, http, "5050"]
              volumeMounts: [*app, {name: conf, mountPath: /conf}]
              ports: [{name: http, containerPort: 5050}]
              readinessProbe: *healthz
  - apiVersion: v1
    kind: Service
    metadata: {name: checkout, namespace: store}
    spec: {selector: {app: checkout}, ports: [{name: http, port: 5050}]}

  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: worker, namespace: store}
    data: {CATALOG_HOST: catalog, CATALOG_GRPC_PORT: "80", QUEUE_URL: "redis://redis:6379/1"}
  - apiVersion: v1
    kind: Secret
    metadata: {name: worker, namespace: store}
    stringData: {DATABASE_URL: "postgres://orders:hunter2@postgres.data:5432/orders"}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: worker, namespace: store}
    spec:
      selector: {matchLabels: {app: worker}}
      template:
        metadata: {labels: {app: worker}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              name: worker
              command: [python3, /app/app.py, worker]
              envFrom: [{configMapRef: {name: worker}}, {secretRef: {name: worker}}]

  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: postgres, namespace: data}
    spec:
      serviceName: postgres
      selector: {matchLabels: {app: postgres}}
      template:
        metadata: {labels: {app: postgres}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              name: postgres
              command: [python3, /app/app.py, tcp, "5432"]
              ports: [{name: pg, containerPort: 5432}]
              readinessProbe: {tcpSocket: {port: pg}, periodSeconds: 5, timeoutSeconds: 5}
  - apiVersion: v1
    kind: Service
    metadata: {name: postgres, namespace: data}
    spec: {selector: {app: postgres}, ports: [{name: pg, port: 5432}]}

  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: report, namespace: store}
    spec:
      schedule: 0 3 * * *
      # A finished pod is never ready, and the lab waits for every pod to be.
      successfulJobsHistoryLimit: 0
      jobTemplate:
        spec:
          backoffLimit: 0
          template:
            metadata: {labels: {app: report}}
            spec:
              <<: *pod
              restartPolicy: Never
              containers:
                - <<: *container
                  name: report
                  command: [python3, /app/app.py, once]
                  env: [{name: CHECKOUT_URL, value: "http://checkout:5050/healthz"}]

  # A stand-in for an ingress controller. It reads no Ingress, and has its one upstream from a Secret.
  - apiVersion: v1
    kind: Secret
    metadata: {name: routes, namespace: ingress-nginx}
    stringData: {upstream: "http://frontend.store"}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: controller, namespace: ingress-nginx}
    spec:
      selector: {matchLabels: {app: controller}}
      template:
        metadata: {labels: {app: controller}}
        spec:
          terminationGracePeriodSeconds: 1
          volumes: [*code, {name: conf, secret: {secretName: routes}}]
          containers:
            - name: controller
              image: localhost/python:lab
              command: [python3, /app/app.py, ingress, "8080"]
              volumeMounts: [*app, {name: conf, mountPath: /conf}]
              ports: [{name: http, containerPort: 8080}]
              readinessProbe: {tcpSocket: {port: http}, periodSeconds: 5, timeoutSeconds: 5}
  - apiVersion: v1
    kind: Service
    metadata: {name: controller, namespace: ingress-nginx}
    spec:
      type: NodePort
      selector: {app: controller}
      ports: [{name: http, port: 80, targetPort: 8080, nodePort: 30080}]
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: store, namespace: store}
    spec:
      ingressClassName: nginx
      rules:
        - host: store.example.test
          http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: frontend, port: {number: 80}}}}]}

  - <<: &policy {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy}
    metadata: {name: default-deny, namespace: store}
    spec: {podSelector: {}, policyTypes: [Ingress]}
  - <<: *policy
    metadata: {name: default-deny, namespace: data}
    spec: {podSelector: {}, policyTypes: [Ingress]}
  - <<: *policy
    metadata: {name: allow-frontend, namespace: store}
    spec:
      podSelector: {matchLabels: {app: frontend}}
      ingress:
        - from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress-nginx}}}]
          ports: [{port: 8080}]
  - <<: *policy
    metadata: {name: allow-cart, namespace: store}
    spec:
      podSelector: {matchLabels: {app: cart}}
      ingress:
        - from: [{podSelector: {matchLabels: {app: frontend}}}, {podSelector: {matchLabels: {app: checkout}}}]
          ports: [{port: 7070}]
  - <<: *policy
    metadata: {name: allow-redis, namespace: store}
    spec:
      podSelector: {matchLabels: {app: redis}}
      ingress:
        - from: [{podSelector: {matchLabels: {app: cart}}}, {podSelector: {matchLabels: {app: worker}}}]
          ports: [{port: 6379}]
  - <<: *policy
    metadata: {name: allow-catalog, namespace: store}
    spec:
      podSelector: {matchLabels: {app: catalog}}
      ingress: [{from: [{podSelector: {}}], ports: [{port: 8080}]}]
  - <<: *policy
    metadata: {name: allow-checkout, namespace: store}
    spec:
      podSelector: {matchLabels: {app: checkout}}
      ingress:
        - from: [{podSelector: {matchLabels: {app: frontend}}}, {podSelector: {matchLabels: {app: report}}}]
          ports: [{port: 5050}]
  - <<: *policy
    metadata: {name: allow-postgres, namespace: data}
    spec:
      podSelector: {matchLabels: {app: postgres}}
      ingress:
        - from:
            - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: store}}
              podSelector: {matchLabels: {app: worker}}
          ports: [{port: 5432}]

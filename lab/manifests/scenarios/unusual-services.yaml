apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Service
    metadata: {name: headless, namespace: shop}
    spec: {clusterIP: None, selector: {app: web}, ports: [{port: 8080}]}
  - apiVersion: v1
    kind: Service
    metadata: {name: portless, namespace: shop}
    spec: {clusterIP: None, selector: {app: web}}
  - apiVersion: v1
    kind: Service
    metadata: {name: external, namespace: shop}
    spec: {type: ExternalName, externalName: db.example.com}
  - apiVersion: v1
    kind: Service
    metadata: {name: empty, namespace: shop}
    spec: {ports: [{port: 80}]}
  - apiVersion: v1
    kind: Service
    metadata: {name: manual, namespace: shop}
    spec: {ports: [{port: 5432}]}
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata: {name: manual, namespace: shop, labels: {kubernetes.io/service-name: manual}}
    addressType: IPv4
    ports: [{name: "", port: 5432}]
    endpoints: [{addresses: [$outside]}]
  - apiVersion: v1
    kind: Service
    metadata: {name: statsd, namespace: shop}
    spec: {selector: {app: catalog}, ports: [{port: 8125, protocol: UDP}]}
  - apiVersion: v1
    kind: Service
    metadata: {name: local, namespace: shop}
    spec: {internalTrafficPolicy: Local, selector: {app: catalog}, ports: [{port: 8081}]}
  - apiVersion: v1
    kind: Service
    metadata: {name: outward, namespace: shop}
    spec: {type: NodePort, selector: {app: catalog}, ports: [{port: 8081}]}
  - apiVersion: v1
    kind: Service
    metadata: {name: outward-local, namespace: shop}
    spec: {type: NodePort, externalTrafficPolicy: Local, selector: {app: catalog}, ports: [{port: 8081}]}

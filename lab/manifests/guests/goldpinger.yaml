# It pings as often as netprobe's agents do, and is told of DNS, the API server and the shop's Services.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: goldpinger
      annotations: {scheduler.alpha.kubernetes.io/node-selector: ""}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: view, namespace: goldpinger}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
    subjects: [{kind: ServiceAccount, name: default, namespace: goldpinger}]
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: logging, namespace: goldpinger}
    data: {zap.json: '{"level": "warn", "encoding": "json", "outputPaths": ["stderr"], "encoderConfig": {"messageKey": "m"}}'}
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: goldpinger, namespace: goldpinger}
    spec:
      selector: {matchLabels: {app: goldpinger}}
      template:
        metadata: {labels: {app: goldpinger}}
        spec:
          tolerations: [{operator: Exists}]
          volumes: [{name: logging, configMap: {name: logging}}]
          containers:
            - name: goldpinger
              image: localhost/goldpinger:lab
              args: [--host=0.0.0.0, --port=$port, --refresh-interval=10]
              env:
                - {name: HOSTNAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
                - {name: HOSTS_TO_RESOLVE, value: kubernetes.default.svc.cluster.local.}
                - {name: TCP_TARGETS, value: "$targets"}
              volumeMounts: [{name: logging, mountPath: /config}]
              startupProbe: {httpGet: {path: /healthz, port: $port}, periodSeconds: 1, failureThreshold: 60}

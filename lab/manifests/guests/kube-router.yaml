# It has no liveness probe, so that a scenario can keep it from mending a fault. kube-proxy still serves ClusterIPs.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: kube-router, namespace: kube-system}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: kube-router}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
    subjects: [{kind: ServiceAccount, name: kube-router, namespace: kube-system}]
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: kube-router, namespace: kube-system}
    spec:
      selector: {matchLabels: {lab: cni}}
      template:
        metadata: {labels: {lab: cni, k8s-app: kube-router}}
        spec:
          serviceAccountName: kube-router
          hostNetwork: true
          terminationGracePeriodSeconds: 1
          tolerations: [{operator: Exists}]
          volumes: [{name: config, hostPath: {path: $cni_config}}]
          containers:
            - name: kube-router
              image: localhost/kube-router:lab
              args:
                - --run-service-proxy=false
                # The nodes share a subnet, where it routes without a tunnel in any case.
                - --enable-overlay=false
                # It would otherwise ask a cloud's metadata service about a node with a provider's id.
                - --disable-source-dest-check=false
              env:
                - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
                - {name: KUBE_ROUTER_CNI_CONF_FILE, value: /config/10-lab.conflist}
              securityContext: {capabilities: {add: [NET_ADMIN, NET_RAW]}}
              volumeMounts: [{name: config, mountPath: /config}]
              startupProbe: {httpGet: {path: /healthz, port: 20244}, periodSeconds: 1, failureThreshold: 120}

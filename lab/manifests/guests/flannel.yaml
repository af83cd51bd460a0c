# It has no liveness probe, so that a scenario can keep it from mending a fault.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: flannel, namespace: kube-system}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: flannel}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
    subjects: [{kind: ServiceAccount, name: flannel, namespace: kube-system}]
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: flannel, namespace: kube-system}
    data: {net-conf.json: '$network'}
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: kube-flannel-ds, namespace: kube-system}
    spec:
      selector: {matchLabels: {lab: cni}}
      template:
        metadata: {labels: {lab: cni, app: flannel}}
        spec:
          serviceAccountName: flannel
          hostNetwork: true
          terminationGracePeriodSeconds: 1
          tolerations: [{operator: Exists}]
          volumes:
            - {name: config, configMap: {name: flannel}}
            - {name: run, hostPath: {path: /run/flannel, type: DirectoryOrCreate}}
          containers:
            - name: kube-flannel
              image: localhost/flanneld:lab
              args: [--kube-subnet-mgr, --ip-masq, --healthz-port=8081]
              env:
                - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
                - {name: POD_NAMESPACE, value: kube-system}
              securityContext: {capabilities: {add: [NET_ADMIN, NET_RAW]}}
              volumeMounts: [{name: config, mountPath: /etc/kube-flannel}, {name: run, mountPath: /run/flannel}]
              startupProbe: {httpGet: {path: /readyz, port: 8081}, periodSeconds: 1, failureThreshold: 120}

# It has no liveness probe, so that a scenario can keep it from mending a fault. kube-proxy still serves ClusterIPs.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: calico-node, namespace: kube-system}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: calico-node}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
    subjects: [{kind: ServiceAccount, name: calico-node, namespace: kube-system}]
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: calico-node, namespace: kube-system}
    spec:
      selector: {matchLabels: {lab: cni}}
      template:
        metadata: {labels: {lab: cni, k8s-app: calico-node}}
        spec:
          serviceAccountName: calico-node
          hostNetwork: true
          terminationGracePeriodSeconds: 0
          tolerations: [{operator: Exists}]
          volumes:
            - {name: run, hostPath: {path: /run/calico, type: DirectoryOrCreate}}
            - {name: lib, hostPath: {path: /var/lib/calico, type: DirectoryOrCreate}}
          containers:
            - name: calico-node
              image: localhost/calico-node:lab
              command:
                - /bin/sh
                - -ec
                - |
                  calico-node -startup
                  calico-node -allocate-tunnel-addrs -allocate-tunnel-addrs-run-once
                  if [ $backend = bird ]; then
                    calico-node -confd -confd-run-once
                    bird -R -d -s /var/run/calico/bird.ctl -c /etc/calico/confd/config/bird.cfg &
                    calico-node -confd &
                  fi
                  calico-node -complete-startup &
                  exec calico-node -felix
              env:
                - {name: NODENAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
                - {name: NODE_ADDRESS, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
                - {name: IP, value: "$$(NODE_ADDRESS)/$subnet_bits"}
                - {name: DATASTORE_TYPE, value: kubernetes}
                - {name: CALICO_NETWORKING_BACKEND, value: $backend}
                - {name: CALICO_IPV4POOL_CIDR, value: $pods}
                - {name: CALICO_IPV4POOL_VXLAN, value: $vxlan}
                # The kernel may have no IPIP.
                - {name: CALICO_IPV4POOL_IPIP, value: Never}
                - {name: FELIX_FELIXHOSTNAME, value: $$(NODENAME)}
                - {name: FELIX_DATASTORETYPE, value: kubernetes}
                - {name: FELIX_DEFAULTENDPOINTTOHOSTACTION, value: ACCEPT}
                - {name: FELIX_IPV6SUPPORT, value: "false"}
                - {name: FELIX_HEALTHENABLED, value: "true"}
                - {name: FELIX_IPTABLESBACKEND, value: nft}
                - {name: FELIX_LOGFILEPATH, value: none}
                - {name: FELIX_LOGSEVERITYSYS, value: none}
                - {name: FELIX_ROUTEREFRESHINTERVAL, value: "0"}
                # It would otherwise report to its makers, and mount a file system for BPF.
                - {name: FELIX_USAGEREPORTINGENABLED, value: "false"}
                - {name: FELIX_XDPENABLED, value: "false"}
              # Felix writes the sysctls of each pod's interface. Without its eBPF data plane it writes none of the machine's.
              securityContext: {privileged: true}
              volumeMounts: [{name: run, mountPath: /var/run/calico}, {name: lib, mountPath: /var/lib/calico}]
              readinessProbe:
                exec: {command: [calico-node, $readiness]}
                periodSeconds: 10
                timeoutSeconds: 10

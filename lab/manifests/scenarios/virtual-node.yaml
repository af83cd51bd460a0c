apiVersion: v1
kind: Node
metadata:
  name: hpc
  labels: {type: virtual-kubelet, virtual-node.interlink/type: virtual-kubelet, kubernetes.io/os: virtual-kubelet}
spec:
  taints: [{key: virtual-node.interlink/no-schedule, value: "true", effect: NoSchedule}]
status:
  conditions: [{type: Ready, status: "False", reason: InterlinkPingFailed}]

# No kubelet stands behind these.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: win-1, labels: {kubernetes.io/os: windows}}
    spec: &closed {taints: [{key: foreign, effect: NoSchedule}]}
    status: &ready {conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: Node
    metadata: {name: fargate-1, labels: {eks.amazonaws.com/compute-type: fargate}}
    spec: *closed
    status: *ready
  - apiVersion: v1
    kind: Node
    metadata: {name: virtual-1, labels: {type: virtual-kubelet}}
    spec: *closed
    status: *ready

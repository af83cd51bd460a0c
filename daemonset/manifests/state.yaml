# The first three are shipped empty, so that the aggregator needs no right to create any, and an upgrade leaves what
# they hold alone.

# The key of the aggregator's CA.
apiVersion: v1
kind: Secret
metadata:
  name: netprobe-ca
  namespace: netprobe
  labels: {app.kubernetes.io/name: netprobe}
---
# The CA's certificate and the aggregator's addresses, for the agents.
apiVersion: v1
kind: ConfigMap
metadata:
  name: netprobe-link
  namespace: netprobe
  labels: {app.kubernetes.io/name: netprobe}
---
# What `netprobe edge add` registers.
apiVersion: v1
kind: ConfigMap
metadata:
  name: netprobe-edge
  namespace: netprobe
  labels: {app.kubernetes.io/name: netprobe}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: netprobe-targets
  namespace: netprobe
  labels: {app.kubernetes.io/name: netprobe}
data:
  # URLs to probe from every node, one to a line.
  targets: ""
  # A netprobe.yaml with targets, expectations and waivers. It must hold no token, header or other secret.
  config: ""

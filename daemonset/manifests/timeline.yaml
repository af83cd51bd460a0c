# The aggregator keeps its incidents in the API server, as objects of these two kinds. With kinds of their own, no
# right to ConfigMaps or Secrets reads them, and no controller that caches those has to hold them. The aggregator
# creates the objects itself, so applying these files again leaves them alone.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: timelines.netprobe.internal
  labels: {app.kubernetes.io/name: netprobe}
spec:
  group: netprobe.internal
  names: {kind: Timeline, plural: timelines}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: The incidents of netprobe's aggregator. Read them with `netprobe incidents`.
          type: object
          properties:
            data: {type: string, format: byte}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: snapshotparts.netprobe.internal
  labels: {app.kubernetes.io/name: netprobe}
spec:
  group: netprobe.internal
  names: {kind: SnapshotPart, plural: snapshotparts}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A part of an incident's snapshot. Replay one with `netprobe map --incident ID`.
          type: object
          properties:
            data: {type: string, format: byte}

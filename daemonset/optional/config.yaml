# A patch with the targets, expectations and waivers to watch. It must hold no token, header or other secret.
apiVersion: v1
kind: ConfigMap
metadata:
  name: netprobe-targets
  namespace: netprobe
data:
  config: |
    expectations:
      - name: pods reach the API server
        mustReach: svc/default/kubernetes

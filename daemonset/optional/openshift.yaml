# On OpenShift, lets the host-network agent run and read sockets. `netprobe install` and Helm add it there by themselves.
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: netprobe-host-agent
  labels: {app.kubernetes.io/name: netprobe}
users:
  - system:serviceaccount:netprobe:netprobe-agent
allowHostNetwork: true
allowHostPorts: true
allowHostPID: true
allowHostIPC: false
allowHostDirVolumePlugin: false
allowPrivilegedContainer: false
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
requiredDropCapabilities: [ALL]
runAsUser: {type: MustRunAs, uid: 47979}
seLinuxContext: {type: MustRunAs}
fsGroup: {type: MustRunAs}
supplementalGroups: {type: RunAsAny}
seccompProfiles: [runtime/default]
volumes: [configMap, projected]

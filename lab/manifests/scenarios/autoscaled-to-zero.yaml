# The objects that KEDA and Knative keep for a workload at zero. Neither runs here.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: keda-hpa-thumbnails
  namespace: apps
  labels: {app.kubernetes.io/managed-by: keda-operator, scaledobject.keda.sh/name: thumbnails}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: thumbnails}
  maxReplicas: 5
  metrics: [{type: External, external: {metric: {name: s0-queue}, target: {type: AverageValue, averageValue: "5"}}}]
---
apiVersion: v1
kind: Service
metadata:
  name: hello-00001-private
  namespace: apps
  labels: {serving.knative.dev/revision: hello-00001, networking.internal.knative.dev/serviceType: Private}
spec: {selector: {serving.knative.dev/revision: hello-00001}, ports: [{port: 80, targetPort: 8012}]}
---
# While the revision has no pod, its public Service leads to the activator.
apiVersion: v1
kind: Service
metadata:
  name: hello-00001
  namespace: apps
  labels: {serving.knative.dev/revision: hello-00001, networking.internal.knative.dev/serviceType: Public}
spec: {ports: [{port: 80, targetPort: 8012}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: hello-00001, namespace: apps, labels: {kubernetes.io/service-name: hello-00001}}
addressType: IPv4
ports: [{name: "", port: 8012}]
endpoints: [{addresses: [$address], nodeName: $node, conditions: {ready: true}}]

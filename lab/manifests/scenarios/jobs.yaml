# One succeeds and one fails. Both bear the labels that a Service selects.
apiVersion: v1
kind: List
items:
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: succeeds, namespace: shop}
    spec:
      template:
        metadata: {labels: {app: catalog}}
        spec:
          restartPolicy: Never
          containers: [{name: job, image: "localhost/python:lab", command: [python3, -c, pass]}]
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: fails, namespace: shop}
    spec:
      backoffLimit: 0
      template:
        metadata: {labels: {app: catalog}}
        spec:
          restartPolicy: Never
          containers: [{name: job, image: "localhost/python:lab", command: [python3, -c, exit(1)]}]

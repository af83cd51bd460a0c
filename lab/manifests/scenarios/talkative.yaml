# Each pod makes the kubelet, the runtime or admission quote a password. All of those start with hunter2.
# Its namespace must exist, with the default service account.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Pod
    metadata: {name: start-error, namespace: talkative}
    spec:
      nodeName: $node
      terminationGracePeriodSeconds: 0
      containers: [{name: c, image: "localhost/python:lab", command: [redis-server --requirepass hunter2-start]}]
  - apiVersion: v1
    kind: Pod
    metadata: {name: probe-time-out, namespace: talkative}
    spec:
      nodeName: $node
      terminationGracePeriodSeconds: 0
      containers:
        - name: c
          image: localhost/python:lab
          command: &idle [python3, -c, "import time; time.sleep(3600)"]
          readinessProbe: {exec: {command: [python3, -c, "import time; time.sleep(2)", hunter2-time-out]}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: probe-output, namespace: talkative}
    spec:
      nodeName: $node
      terminationGracePeriodSeconds: 0
      containers:
        - name: c
          image: localhost/python:lab
          command: *idle
          readinessProbe:
            exec: {command: [python3, -c, "exit('dial tcp hunter2-output: connection refused')"]}
            timeoutSeconds: 10
  - apiVersion: v1
    kind: Pod
    metadata: {name: probe-answer, namespace: talkative}
    spec:
      nodeName: $node
      terminationGracePeriodSeconds: 0
      containers:
        - name: c
          image: localhost/python:lab
          command:
            - python3
            - -c
            - |
              import socket
              listener = socket.create_server(("", 8080))
              while True:
                  with listener.accept()[0] as connection:
                      connection.recv(999)
                      connection.send(b"hunter2-answer\r\n\r\n")
          readinessProbe: {httpGet: {port: 8080, path: "/ready?hunter2-query"}, periodSeconds: 3}
  - apiVersion: v1
    kind: Pod
    metadata: {name: hook, namespace: talkative}
    spec:
      nodeName: $node
      terminationGracePeriodSeconds: 0
      containers:
        - name: c
          image: localhost/python:lab
          command: *idle
          lifecycle: {postStart: {exec: {command: [python3, -c, "exit('hunter2-hook')"]}}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: last-words, namespace: talkative}
    spec:
      nodeName: $node
      terminationGracePeriodSeconds: 0
      containers:
        - name: c
          image: localhost/python:lab
          command: [python3, -c, "exit('hunter2-last-words')"]
          terminationMessagePolicy: FallbackToLogsOnError
  - apiVersion: v1
    kind: Pod
    metadata: {name: image-name, namespace: talkative}
    spec:
      nodeName: $node
      terminationGracePeriodSeconds: 0
      containers: [{name: c, image: "me:hunter2-image@localhost/db"}]
  - apiVersion: v1
    kind: Pod
    metadata: {name: missing-secret, namespace: talkative}
    spec:
      nodeName: $node
      terminationGracePeriodSeconds: 0
      containers: [{name: c, image: "localhost/python:lab", command: *idle, envFrom: [{secretRef: {name: db-login}}]}]
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: no-literals}
    spec:
      matchConstraints:
        objectSelector: {matchLabels: {app: refused}}
        resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
      validations: [{expression: "false", messageExpression: "'it has ' + object.spec.containers[0].env[0].value"}]
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: no-literals}
    spec: {policyName: no-literals, validationActions: [Deny]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: refused, namespace: talkative}
    spec:
      # It is scaled up once the policy is in force.
      replicas: 0
      selector: {matchLabels: {app: refused}}
      template:
        metadata: {labels: {app: refused}}
        spec:
          containers: [{name: c, image: "localhost/pause:lab", env: [{name: LOGIN, value: hunter2-admission}]}]

apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: optional}
webhooks:
  - name: decorate.example.com
    clientConfig: {service: {namespace: apps, name: decorator}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [podtemplates]}]
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore

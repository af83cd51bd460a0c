"""kube-proxy, the Service proxy that Kubernetes ships."""

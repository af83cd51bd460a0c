apiVersion: $calico
kind: GlobalNetworkPolicy
metadata: {name: allow-all}
spec: {selector: all(), types: [Ingress, Egress], ingress: [{action: Allow}], egress: [{action: Allow}]}

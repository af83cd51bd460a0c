apiVersion: $calico
kind: GlobalNetworkSet
metadata: {name: feed, labels: {banned: "true"}}
spec: {nets: [$peer_pods]}

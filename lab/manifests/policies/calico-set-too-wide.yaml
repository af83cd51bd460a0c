apiVersion: $calico
kind: GlobalNetworkSet
metadata: {name: feed, labels: {banned: "true"}}
spec: {nets: [$pods]}

apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: orders-tls}
spec: {host: orders, trafficPolicy: {tls: {mode: DISABLE}}}

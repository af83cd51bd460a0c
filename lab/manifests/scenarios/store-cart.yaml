apiVersion: v1
kind: Service
metadata: {name: store-cart, namespace: store}
spec: {selector: {app: cart}, ports: [{name: http, port: 7070}]}

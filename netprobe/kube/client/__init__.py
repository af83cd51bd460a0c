"""The connection to the API server: credentials, requests, watches and port-forwards."""

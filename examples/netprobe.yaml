targets:
  - tcp://db.example.com:5432
  - url: https://pay.example.com/healthz
    method: HEAD
    headers:
      X-Api-Key: {env: PAY_API_KEY}
    from: pool=general

expectations:
  - name: the catalog reaches the ledger quickly
    namespace: shop
    from: deploy/catalog
    mustReach: svc/ledger:9090
    maxLatency: 50ms
  - name: the pools reach each other
    from: {nodes: pool=gpu}
    mustReach: {nodes: pool=general}
    maxLoss: 5%
  - name: the storefront is kept from the ledger
    from: {namespace: shop, pods: app=web}
    mustNotReach: {namespace: shop, pods: app=ledger, port: 9090}

waivers:
  - id: expectation-failed:the-storefront-is-kept-from-the-ledger
    reason: The policy ships with the next release.
    expires: 2027-03-31

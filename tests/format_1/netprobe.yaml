x-web: &web {namespace: shop, from: deploy/web}

targets:
  - tcp://catalog.shop:80
  - url: http://web.shop/status/502
    method: HEAD
    headers:
      X-Api-Key: {env: PAY_API_KEY}
    from: pool=general

expectations:
  - {<<: *web, name: the storefront reaches the catalog, mustReach: "svc/catalog:80", maxLatency: 1s}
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
    expires: 9999-03-31

# Checks the network straight after a deploy. Replace OWNER with the account that holds netprobe.
name: deploy

on:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  deploy:
    runs-on: ubuntu-latest
    env:
      KUBECONFIG: ${{ github.workspace }}/kubeconfig
    steps:
      - uses: actions/checkout@v4
      - name: Deploy
        env:
          CREDENTIALS: ${{ secrets.KUBECONFIG }}
        run: |
          (umask 077 && printf '%s' "$CREDENTIALS" > "$KUBECONFIG")
          kubectl apply -f manifests/
      - uses: OWNER/netprobe@v0.1.0
        with:
          config: netprobe.yaml
          wait: 5m

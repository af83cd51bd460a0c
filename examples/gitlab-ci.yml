# Checks the network straight after a deploy. KUBECONFIG comes from GitLab's agent, or from a CI variable of type File.
netprobe:
  stage: .post
  image:
    name: registry.example.com/netprobe:0.1.0  # Built from netprobe's Dockerfile.
    entrypoint: [""]
  script:
    - python3 -m netprobe map --config netprobe.yaml --wait 5m --out netprobe-report
  artifacts:
    when: always
    expose_as: netprobe report
    paths: [netprobe-report/]
    reports:
      junit: netprobe-report/junit.xml

# Checks the network straight after a deploy. KUBECONFIG comes from GitLab's agent, or from a CI variable of type File.
netprobe:
  stage: .post
  image:
    name: registry.example.com/netprobe:0.1.0  # Built from netprobe's Dockerfile.
    entrypoint: [""]
  dependencies: []  # So that no earlier job's files are in the folder that is uploaded.
  script:
    # Outsiders can read the log and the artifacts of a public or an internal project.
    - if [ "$CI_PROJECT_VISIBILITY" = private ]; then public=; else public=--public; fi
    - python3 -m netprobe map --config netprobe.yaml --wait 5m --artifact netprobe-report $public
  artifacts:
    when: always
    expose_as: netprobe report
    paths: [netprobe-report/]
    reports:
      junit: netprobe-report/junit.xml

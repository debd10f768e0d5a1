image:
  tag: default
agentConfig:
  mergeConfig: |
    cluster:
      validationPolicy:
        name: Unrestricted
operatorConfig:
  workload:
    transportTLS:
      trustBundle:
        secretKeyRef: {name: "", key: ca.crt}

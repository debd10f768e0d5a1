apiVersion: v1
kind: ConfigMap
metadata:
  name: nvcf-transport-trust-bundle
  annotations:
    trustbundle.github.io/wiring: v1
data:
  fingerprint: sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e
  nvcf-ca-bundle.pem: |
    -----BEGIN CERTIFICATE-----
    MIIBnjCCAUOgAwIBAgIUIIi/f9rDnnY4EKq7TmROh2CfuQswCgYIKoZIzj0EAwIw
    GzEZMBcGA1UEAwwQU2FtcGxlIFJvdXRlciBDQTAgFw0yNjEyMjUwOTU0NDdaGA8y
    MDU2MTIxNzA5NTQ0N1owGzEZMBcGA1UEAwwQU2FtcGxlIFJvdXRlciBDQTBZMBMG
    ByqGSM49AgEGCCqGSM49AwEHA0IABODAhPA3JHwtLt+odi+al8lAbgkS7SLRcZaX
    WXg+Qy9b5mL+g83495TWy/IrbtsLL6JYt+DnZo4wA41YZsluECCjYzBhMB0GA1Ud
    DgQWBBQcf/0MNBOr5HfTiirPW3bLNYX5mjAfBgNVHSMEGDAWgBQcf/0MNBOr5HfT
    iirPW3bLNYX5mjAPBgNVHRMBAf8EBTADAQH/MA4GA1UdDwEB/wQEAwIBBjAKBggq
    hkjOPQQDAgNJADBGAiEA8D6wppChpUlHHWyMqnzVX0oSSsM2zZAWHJl/E0AGLxQC
    IQC15cOd7jHJ0w7NLYA6Sn/OGIlWlOFzCTsjZJJYNvJbzA==
    -----END CERTIFICATE-----
---
# A worker as NVCF runs it, before injection.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
      annotations:
        trustbundle.github.io/wiring: v1 llm-worker=s
    spec:
      initContainers:
        - name: init
          image: registry.example/worker-init:3
        - name: nvcf-trust-bundle-install
          image: registry.example/worker-init:3
          command:
            - /usr/bin/nvcf-trust-bundle-install
          args:
            - --system-bundle
            - /etc/ssl/certs/ca-certificates.crt
            - --trust-bundle
            - /nvcf/trust/nvcf-ca-bundle.pem
            - --output-bundle
            - /merged-certs/ca-certificates.crt
            - --expected-fingerprint
            - sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e
          volumeMounts:
            - name: nvcf-transport-trust-bundle
              mountPath: /nvcf/trust
              readOnly: true
            - name: nvcf-trust-merged-certs
              mountPath: /merged-certs
          resources:
            limits:
              cpu: "2"
              memory: 4Gi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError

      containers:
        - name: llm-worker # reaches the router
          image: registry.example/llm-worker:3
          resources:
            limits: {cpu: "2", memory: 4Gi, nvidia.com/gpu: 1}
          env:
            - name: STARGATE_TLS_CERT_PATH
              value: /etc/ssl/certs/ca-certificates.crt
          volumeMounts:
            - name: nvcf-trust-merged-certs
              mountPath: /etc/ssl/certs
              readOnly: true
      volumes:
        - name: nvcf-transport-trust-bundle
          configMap:
            name: nvcf-transport-trust-bundle
            items:
              - key: nvcf-ca-bundle.pem
                path: nvcf-ca-bundle.pem
        - name: nvcf-trust-merged-certs
          emptyDir:
            medium: Memory

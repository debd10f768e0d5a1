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
        kubectl.kubernetes.io/default-container: llm-worker
        trustbundle.github.io/wiring: '{"version":"v4","settings":{"source":{"kind":"inline"},"pins":["sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e"],"image":"registry.example/installer:4","allContainers":true},"defaultContainer":"llm-worker"}'
    spec:
      initContainers:
        - name: nvcf-trust-bundle-install
          image: registry.example/installer:4
          command:
            - /usr/bin/nvcf-trust-bundle-install
          args:
            - --system-bundle
            - /etc/ssl/certs/ca-certificates.crt
            - --copy-to
            - /nvcf/installer
            - --trust-bundle-env
            - NVCF_TRUST_BUNDLE
            - --expected-fingerprint
            - sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e
          env:
            - name: NVCF_TRUST_BUNDLE
              value: |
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
          volumeMounts:
            - name: nvcf-trust-installer
              mountPath: /nvcf/installer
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
        - name: nvcf-trust-for-init
          image: registry.example/worker-init:3
          command:
            - /nvcf/installer/nvcf-trust-bundle-install
          args:
            - --add-to
            - /
            - --overlay
            - /nvcf/overlay
            - --fallback-system-bundle
            - /nvcf/installer/ca-certificates.crt
            - --receipt
            - /dev/termination-log
            - --trust-bundle
            - /nvcf/installer/trust-bundle.pem
            - --expected-fingerprint
            - sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e
            - --slots=12
          env:
            - name: NVIDIA_VISIBLE_DEVICES
              value: void
          volumeMounts:
            - name: nvcf-trust-installer
              mountPath: /nvcf/installer
              readOnly: true
            - name: nvcf-trust-for-init
              mountPath: /nvcf/overlay
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
        - name: init
          image: registry.example/worker-init:3
          env:
            - name: SSL_CERT_FILE
              value: /etc/trustbundle/env/SSL_CERT_FILE
            - name: GRPC_DEFAULT_SSL_ROOTS_FILE_PATH
              value: /etc/trustbundle/env/GRPC_DEFAULT_SSL_ROOTS_FILE_PATH
            - name: NODE_EXTRA_CA_CERTS
              value: /etc/trustbundle/env/NODE_EXTRA_CA_CERTS
            - name: DENO_CERT
              value: /etc/trustbundle/env/DENO_CERT
          volumeMounts:
            - name: nvcf-trust-for-init
              mountPath: /etc/trustbundle
              readOnly: true
              subPath: etc/trustbundle
            - name: nvcf-trust-for-init
              mountPath: /etc/trustbundle/.0
              subPath: "0"
            - name: nvcf-trust-for-init
              mountPath: /etc/trustbundle/.1
              subPath: "1"
            - name: nvcf-trust-for-init
              mountPath: /etc/trustbundle/.2
              subPath: "2"
            - name: nvcf-trust-for-init
              mountPath: /etc/trustbundle/.3
              subPath: "3"
            - name: nvcf-trust-for-init
              mountPath: /etc/trustbundle/.4
              subPath: "4"
            - name: nvcf-trust-for-init
              mountPath: /etc/trustbundle/.5
              subPath: "5"
            - name: nvcf-trust-for-init
              mountPath: /etc/trustbundle/.6
              subPath: "6"
            - name: nvcf-trust-for-init
              mountPath: /etc/trustbundle/.7
              subPath: "7"
            - name: nvcf-trust-for-init
              mountPath: /etc/trustbundle/.8
              subPath: "8"
            - name: nvcf-trust-for-init
              mountPath: /etc/trustbundle/.9
              subPath: "9"
            - name: nvcf-trust-for-init
              mountPath: /etc/trustbundle/.10
              subPath: "10"
            - name: nvcf-trust-for-init
              mountPath: /etc/trustbundle/.11
              subPath: "11"
        - name: nvcf-trust-for-llm-worker
          image: registry.example/llm-worker:3
          command:
            - /nvcf/installer/nvcf-trust-bundle-install
          args:
            - --add-to
            - /
            - --overlay
            - /nvcf/overlay
            - --fallback-system-bundle
            - /nvcf/installer/ca-certificates.crt
            - --receipt
            - /dev/termination-log
            - --trust-bundle
            - /nvcf/installer/trust-bundle.pem
            - --expected-fingerprint
            - sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e
            - --slots=12
            - --with-env=STARGATE_TLS_CERT_PATH
          env:
            - name: NVIDIA_VISIBLE_DEVICES
              value: void
          volumeMounts:
            - name: nvcf-trust-installer
              mountPath: /nvcf/installer
              readOnly: true
            - name: nvcf-trust-for-llm-worker
              mountPath: /nvcf/overlay
          resources:
            requests:
              cpu: "1"
              memory: 64Mi
            limits:
              cpu: "1"
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError

      containers:
        - name: llm-worker # reaches the router
          image: registry.example/llm-worker:3
          resources:
            limits: {cpu: "2", memory: 4Gi, nvidia.com/gpu: 1}
          env:
            - name: SSL_CERT_FILE
              value: /etc/trustbundle/env/SSL_CERT_FILE
            - name: GRPC_DEFAULT_SSL_ROOTS_FILE_PATH
              value: /etc/trustbundle/env/GRPC_DEFAULT_SSL_ROOTS_FILE_PATH
            - name: NODE_EXTRA_CA_CERTS
              value: /etc/trustbundle/env/NODE_EXTRA_CA_CERTS
            - name: DENO_CERT
              value: /etc/trustbundle/env/DENO_CERT
            - name: STARGATE_TLS_CERT_PATH
              value: /etc/trustbundle/env/STARGATE_TLS_CERT_PATH
          volumeMounts:
            - name: nvcf-trust-for-llm-worker
              mountPath: /etc/trustbundle
              readOnly: true
              subPath: etc/trustbundle
            - name: nvcf-trust-for-llm-worker
              mountPath: /etc/trustbundle/.0
              subPath: "0"
            - name: nvcf-trust-for-llm-worker
              mountPath: /etc/trustbundle/.1
              subPath: "1"
            - name: nvcf-trust-for-llm-worker
              mountPath: /etc/trustbundle/.2
              subPath: "2"
            - name: nvcf-trust-for-llm-worker
              mountPath: /etc/trustbundle/.3
              subPath: "3"
            - name: nvcf-trust-for-llm-worker
              mountPath: /etc/trustbundle/.4
              subPath: "4"
            - name: nvcf-trust-for-llm-worker
              mountPath: /etc/trustbundle/.5
              subPath: "5"
            - name: nvcf-trust-for-llm-worker
              mountPath: /etc/trustbundle/.6
              subPath: "6"
            - name: nvcf-trust-for-llm-worker
              mountPath: /etc/trustbundle/.7
              subPath: "7"
            - name: nvcf-trust-for-llm-worker
              mountPath: /etc/trustbundle/.8
              subPath: "8"
            - name: nvcf-trust-for-llm-worker
              mountPath: /etc/trustbundle/.9
              subPath: "9"
            - name: nvcf-trust-for-llm-worker
              mountPath: /etc/trustbundle/.10
              subPath: "10"
            - name: nvcf-trust-for-llm-worker
              mountPath: /etc/trustbundle/.11
              subPath: "11"
      volumes:
        - name: nvcf-trust-installer
          emptyDir:
            medium: Memory
        - name: nvcf-trust-for-init
          emptyDir:
            medium: Memory
        - name: nvcf-trust-for-llm-worker
          emptyDir:
            medium: Memory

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
        trustbundle.github.io/wiring: '{"version":"v3","settings":{"source":{"kind":"inline"},"pins":["sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e"],"image":"registry.example/installer:3","allContainers":true,"mountPath":"/etc/trustbundle","store":true,"allClients":true}}'
    spec:
      initContainers:
        - name: nvcf-trust-bundle-install
          image: registry.example/installer:3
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
              cpu: 250m
              memory: 64Mi
            limits:
              cpu: 250m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
        - name: init
          image: registry.example/worker-init:3
          env:
            - name: STARGATE_TLS_CERT_PATH
              value: /etc/trustbundle/env/STARGATE_TLS_CERT_PATH
            - name: SSL_CERT_FILE
              value: /etc/trustbundle/env/SSL_CERT_FILE
            - name: CURL_CA_BUNDLE
              value: /etc/trustbundle/env/CURL_CA_BUNDLE
            - name: REQUESTS_CA_BUNDLE
              value: /etc/trustbundle/env/REQUESTS_CA_BUNDLE
            - name: GIT_SSL_CAINFO
              value: /etc/trustbundle/env/GIT_SSL_CAINFO
            - name: NODE_EXTRA_CA_CERTS
              value: /etc/trustbundle/env/NODE_EXTRA_CA_CERTS
            - name: SSL_CERT_DIR
              value: /etc/trustbundle/env/SSL_CERT_DIR
            - name: JDK_JAVA_OPTIONS
              value: '@/etc/trustbundle/env/JDK_JAVA_OPTIONS'
            - name: GRPC_DEFAULT_SSL_ROOTS_FILE_PATH
              value: /etc/trustbundle/env/GRPC_DEFAULT_SSL_ROOTS_FILE_PATH
            - name: PERL_LWP_SSL_CA_FILE
              value: /etc/trustbundle/env/PERL_LWP_SSL_CA_FILE
            - name: NIX_SSL_CERT_FILE
              value: /etc/trustbundle/env/NIX_SSL_CERT_FILE
            - name: HEX_CACERTS_PATH
              value: /etc/trustbundle/env/HEX_CACERTS_PATH
            - name: DENO_CERT
              value: /etc/trustbundle/env/DENO_CERT
            - name: HTTPLIB2_CA_CERTS
              value: /etc/trustbundle/env/HTTPLIB2_CA_CERTS
          volumeMounts:
            - name: nvcf-trust-for-init
              mountPath: /etc/trustbundle
              readOnly: true
              subPath: etc/trustbundle
            - name: nvcf-trust-for-init
              mountPath: /etc/ssl/certs
              subPath: etc/ssl/certs
            - name: nvcf-trust-for-init
              mountPath: /usr/local/share/ca-certificates
              subPath: usr/local/share/ca-certificates
            - name: nvcf-trust-for-init
              mountPath: /etc/pki/ca-trust
              subPath: etc/pki/ca-trust
            - name: nvcf-trust-for-init
              mountPath: /var/lib/ca-certificates
              subPath: var/lib/ca-certificates
            - name: nvcf-trust-for-init
              mountPath: /etc/pki/trust
              subPath: etc/pki/trust

      containers:
        - name: llm-worker # reaches the router
          image: registry.example/llm-worker:3
          resources:
            limits: {cpu: "2", memory: 4Gi, nvidia.com/gpu: 1}
          env:
            - name: STARGATE_TLS_CERT_PATH
              value: /etc/trustbundle/env/STARGATE_TLS_CERT_PATH
            - name: SSL_CERT_FILE
              value: /etc/trustbundle/env/SSL_CERT_FILE
            - name: CURL_CA_BUNDLE
              value: /etc/trustbundle/env/CURL_CA_BUNDLE
            - name: REQUESTS_CA_BUNDLE
              value: /etc/trustbundle/env/REQUESTS_CA_BUNDLE
            - name: GIT_SSL_CAINFO
              value: /etc/trustbundle/env/GIT_SSL_CAINFO
            - name: NODE_EXTRA_CA_CERTS
              value: /etc/trustbundle/env/NODE_EXTRA_CA_CERTS
            - name: SSL_CERT_DIR
              value: /etc/trustbundle/env/SSL_CERT_DIR
            - name: JDK_JAVA_OPTIONS
              value: '@/etc/trustbundle/env/JDK_JAVA_OPTIONS'
            - name: GRPC_DEFAULT_SSL_ROOTS_FILE_PATH
              value: /etc/trustbundle/env/GRPC_DEFAULT_SSL_ROOTS_FILE_PATH
            - name: PERL_LWP_SSL_CA_FILE
              value: /etc/trustbundle/env/PERL_LWP_SSL_CA_FILE
            - name: NIX_SSL_CERT_FILE
              value: /etc/trustbundle/env/NIX_SSL_CERT_FILE
            - name: HEX_CACERTS_PATH
              value: /etc/trustbundle/env/HEX_CACERTS_PATH
            - name: DENO_CERT
              value: /etc/trustbundle/env/DENO_CERT
            - name: HTTPLIB2_CA_CERTS
              value: /etc/trustbundle/env/HTTPLIB2_CA_CERTS
          volumeMounts:
            - name: nvcf-trust-for-llm-worker
              mountPath: /etc/trustbundle
              readOnly: true
              subPath: etc/trustbundle
            - name: nvcf-trust-for-llm-worker
              mountPath: /etc/ssl/certs
              subPath: etc/ssl/certs
            - name: nvcf-trust-for-llm-worker
              mountPath: /usr/local/share/ca-certificates
              subPath: usr/local/share/ca-certificates
            - name: nvcf-trust-for-llm-worker
              mountPath: /etc/pki/ca-trust
              subPath: etc/pki/ca-trust
            - name: nvcf-trust-for-llm-worker
              mountPath: /var/lib/ca-certificates
              subPath: var/lib/ca-certificates
            - name: nvcf-trust-for-llm-worker
              mountPath: /etc/pki/trust
              subPath: etc/pki/trust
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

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
        trustbundle.github.io/ca: |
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
        trustbundle.github.io/wiring: '{"version":"v2","settings":{"source":{"kind":"inline"},"pins":["sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e"],"image":"registry.example/installer:2","allContainers":true,"mountPath":"/etc/trustbundle","store":true,"allClients":true},"installers":["nvcf-trust-bundle-install"],"volumes":["nvcf-transport-trust-bundle","nvcf-trust-merged-certs"],"env":{"CURL_CA_BUNDLE":"/etc/trustbundle/ca-certificates.crt","GIT_SSL_CAINFO":"/etc/trustbundle/ca-certificates.crt","GRPC_DEFAULT_SSL_ROOTS_FILE_PATH":"/etc/trustbundle/ca-certificates.crt","HEX_CACERTS_PATH":"/etc/trustbundle/ca-certificates.crt","JDK_JAVA_OPTIONS":"-Djavax.net.ssl.trustStore=/etc/trustbundle/java/cacerts -Djavax.net.ssl.trustStorePassword=changeit","MAMBA_SSL_VERIFY":"/etc/trustbundle/ca-certificates.crt","NIX_SSL_CERT_FILE":"/etc/trustbundle/ca-certificates.crt","NODE_EXTRA_CA_CERTS":"/etc/trustbundle/ca-certificates.crt","PERL_LWP_SSL_CA_FILE":"/etc/trustbundle/ca-certificates.crt","REQUESTS_CA_BUNDLE":"/etc/trustbundle/ca-certificates.crt","SSL_CERT_DIR":"/etc/trustbundle","SSL_CERT_FILE":"/etc/trustbundle/ca-certificates.crt","STARGATE_TLS_CERT_PATH":"/etc/trustbundle/ca-certificates.crt"},"mounts":["/etc/trustbundle","/etc/ssl/certs","/etc/pki/ca-trust/extracted","/var/lib/ca-certificates"],"containers":[{"name":"init"},{"name":"llm-worker"}]}'
    spec:
      initContainers:
        - name: nvcf-trust-bundle-install
          image: registry.example/installer:2
          command:
            - /usr/bin/nvcf-trust-bundle-install
          args:
            - --system-bundle
            - /etc/ssl/certs/ca-certificates.crt
            - --trust-bundle
            - /nvcf/trust/nvcf-ca-bundle.pem
            - --output-dir
            - /merged-certs
            - --distribution-paths
            - --expected-fingerprint
            - sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e
            - --receipt
            - /dev/termination-log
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
        - name: init
          image: registry.example/worker-init:3
          env:
            - name: STARGATE_TLS_CERT_PATH
              value: /etc/trustbundle/ca-certificates.crt
            - name: SSL_CERT_FILE
              value: /etc/trustbundle/ca-certificates.crt
            - name: CURL_CA_BUNDLE
              value: /etc/trustbundle/ca-certificates.crt
            - name: REQUESTS_CA_BUNDLE
              value: /etc/trustbundle/ca-certificates.crt
            - name: GIT_SSL_CAINFO
              value: /etc/trustbundle/ca-certificates.crt
            - name: NODE_EXTRA_CA_CERTS
              value: /etc/trustbundle/ca-certificates.crt
            - name: SSL_CERT_DIR
              value: /etc/trustbundle
            - name: JDK_JAVA_OPTIONS
              value: -Djavax.net.ssl.trustStore=/etc/trustbundle/java/cacerts -Djavax.net.ssl.trustStorePassword=changeit
            - name: GRPC_DEFAULT_SSL_ROOTS_FILE_PATH
              value: /etc/trustbundle/ca-certificates.crt
            - name: PERL_LWP_SSL_CA_FILE
              value: /etc/trustbundle/ca-certificates.crt
            - name: MAMBA_SSL_VERIFY
              value: /etc/trustbundle/ca-certificates.crt
            - name: NIX_SSL_CERT_FILE
              value: /etc/trustbundle/ca-certificates.crt
            - name: HEX_CACERTS_PATH
              value: /etc/trustbundle/ca-certificates.crt
          volumeMounts:
            - name: nvcf-trust-merged-certs
              mountPath: /etc/trustbundle
              readOnly: true
            - name: nvcf-trust-merged-certs
              mountPath: /etc/ssl/certs
              readOnly: true
            - name: nvcf-trust-merged-certs
              mountPath: /etc/pki/ca-trust/extracted
              readOnly: true
            - name: nvcf-trust-merged-certs
              mountPath: /var/lib/ca-certificates
              readOnly: true

      containers:
        - name: llm-worker # reaches the router
          image: registry.example/llm-worker:3
          resources:
            limits: {cpu: "2", memory: 4Gi, nvidia.com/gpu: 1}
          env:
            - name: STARGATE_TLS_CERT_PATH
              value: /etc/trustbundle/ca-certificates.crt
            - name: SSL_CERT_FILE
              value: /etc/trustbundle/ca-certificates.crt
            - name: CURL_CA_BUNDLE
              value: /etc/trustbundle/ca-certificates.crt
            - name: REQUESTS_CA_BUNDLE
              value: /etc/trustbundle/ca-certificates.crt
            - name: GIT_SSL_CAINFO
              value: /etc/trustbundle/ca-certificates.crt
            - name: NODE_EXTRA_CA_CERTS
              value: /etc/trustbundle/ca-certificates.crt
            - name: SSL_CERT_DIR
              value: /etc/trustbundle
            - name: JDK_JAVA_OPTIONS
              value: -Djavax.net.ssl.trustStore=/etc/trustbundle/java/cacerts -Djavax.net.ssl.trustStorePassword=changeit
            - name: GRPC_DEFAULT_SSL_ROOTS_FILE_PATH
              value: /etc/trustbundle/ca-certificates.crt
            - name: PERL_LWP_SSL_CA_FILE
              value: /etc/trustbundle/ca-certificates.crt
            - name: MAMBA_SSL_VERIFY
              value: /etc/trustbundle/ca-certificates.crt
            - name: NIX_SSL_CERT_FILE
              value: /etc/trustbundle/ca-certificates.crt
            - name: HEX_CACERTS_PATH
              value: /etc/trustbundle/ca-certificates.crt
          volumeMounts:
            - name: nvcf-trust-merged-certs
              mountPath: /etc/trustbundle
              readOnly: true
            - name: nvcf-trust-merged-certs
              mountPath: /etc/ssl/certs
              readOnly: true
            - name: nvcf-trust-merged-certs
              mountPath: /etc/pki/ca-trust/extracted
              readOnly: true
            - name: nvcf-trust-merged-certs
              mountPath: /var/lib/ca-certificates
              readOnly: true
      volumes:
        - name: nvcf-transport-trust-bundle
          downwardAPI:
            items:
              - path: nvcf-ca-bundle.pem
                fieldRef:
                  fieldPath: metadata.annotations['trustbundle.github.io/ca']
        - name: nvcf-trust-merged-certs
          emptyDir:
            medium: Memory

{{- $monitoring := default dict .Values.monitoring }}
{{- $name := include "injector.name" . }}
{{- if $monitoring.serviceMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "injector.metadata" . | nindent 2 }}
    {{- with $monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "injector.selector" . | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      path: /metrics
      tlsConfig:
        serverName: {{ include "injector.host" . }}
        ca:
          secret: {name: {{ $name }}, key: ca.crt}
{{- end }}
{{- if $monitoring.alerts }}
{{- $ours := printf "namespace=%q, service=%q" .Release.Namespace $name }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "injector.metadata" . | nindent 2 }}
    {{- with $monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: trustbundle
      rules:
        - alert: TrustBundleCAExpires
          expr: min(trustbundle_webhook_ca_expiry_timestamp_seconds{ {{- $ours -}} }) - time() < 30 * 86400
          labels: {severity: warning}
          annotations:
            summary: A private CA expires within 30 days. Rotate it, or retire it.
        - alert: TrustBundleWebhookCertificateExpires
          expr: min(trustbundle_webhook_serving_certificate_expiry_timestamp_seconds{ {{- $ours -}} }) - time() < 14 * 86400
          labels: {severity: critical}
          annotations:
            summary: The webhook's own certificate expires within 14 days. After that, no Pod that it wires can be created.
        - alert: TrustBundleUpdateRefused
          expr: sum(increase(trustbundle_webhook_refused_updates_total{ {{- $ours -}} }[1h])) > 0
          labels: {severity: warning}
          annotations:
            summary: The webhook refused new CAs or a new certificate, and still uses the old. Its log says why.
        - alert: TrustBundleAdmissionErrors
          expr: sum(increase(trustbundle_webhook_requests_total{ {{- $ours }}, outcome="error"}[10m])) > 0
          labels: {severity: critical}
          annotations:
            summary: The webhook answers with errors, so some Pods cannot be created. Its log says why.
{{- end }}

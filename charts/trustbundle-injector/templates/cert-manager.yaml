{{- if .Values.certManager.enabled }}
{{- if not .Values.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "injector.metadata" . | nindent 2 }}
spec:
  selfSigned: {}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "injector.metadata" . | nindent 2 }}
spec:
  secretName: {{ include "injector.name" . }}
  dnsNames: [{{ include "injector.host" . }}]
  {{- with .Values.certManager.issuerRef }}
  issuerRef:
    {{- toYaml . | nindent 4 }}
  {{- else }}
  # A self-signed certificate is its own CA, and the webhook's Pods get a renewed one a minute
  # after the API server does. So renewals are rare.
  duration: 87600h
  issuerRef: {kind: Issuer, name: {{ include "injector.name" . }}}
  {{- end }}
{{- end }}

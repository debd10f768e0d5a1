{{- if contains "PRIVATE KEY" .Values.ca }}
{{- fail "ca holds a private key; give only certificates, as \"trustctl convert\" prints them" }}
{{- else if contains "CERTIFICATE-----" .Values.ca }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "injector.metadata" . | nindent 2 }}
data:
  ca.pem: {{ .Values.ca | quote }}
{{- else if or .Values.ca (not (contains "--from-" (join " " .Values.extraArgs))) }}
{{- fail "ca must be the private CAs as PEM: use --set-file ca=FILE, after \"trustctl convert\" for another form" }}
{{- end }}

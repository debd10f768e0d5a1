{{- $distrusted := include "injector.distrustedPEM" . }}
{{- $hasOtherSource := contains "--from-" (join " " .Values.extraArgs) }}
{{- if contains "PRIVATE KEY" .Values.ca }}
{{- fail "ca holds a private key; give only certificates, as \"trustctl convert\" prints them" }}
{{- else if contains "PRIVATE KEY" $distrusted }}
{{- fail "distrust holds a private key; give only certificates, as \"trustctl convert\" prints them" }}
{{- else if and (not (contains "CERTIFICATE-----" .Values.ca)) (or .Values.ca (not $hasOtherSource)) }}
{{- fail "ca must be the private CAs as PEM: use --set-file ca=FILE, after \"trustctl convert\" for another form" }}
{{- else if or .Values.ca $distrusted }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "injector.metadata" . | nindent 2 }}
data:
  {{- with .Values.ca }}
  ca.pem: {{ quote . }}
  {{- end }}
  {{- with $distrusted }}
  distrust.pem: {{ quote . }}
  {{- end }}
{{- end }}

{{- $agent := lower (default "" .Values.agentConfig.mergeConfig) }}
{{- if and .Values.operatorConfig.workload.transportTLS.trustBundle.secretKeyRef.name (contains "transporttls" $agent) }}
{{- fail "the operator refuses transportTLS in mergeConfig beside a Secret" }}
{{- end }}
{{- if and (contains "stargatequicinsecure: true" $agent) (contains "trustmode: bundle" $agent) }}
{{- fail "the operator refuses stargateQUICInsecure beside a bundle" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  values: {{ toJson .Values | quote }}

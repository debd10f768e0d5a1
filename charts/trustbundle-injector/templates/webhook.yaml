{{- /* The Secret is in this file because the configuration needs the CA that is made for it. */}}
{{- $name := include "injector.name" . }}
{{- $label := "trustbundle.github.io/inject" }}
{{- $profile := include "injector.profile" . | quote }}
{{- $skipped := concat (list "kube-system" .Release.Namespace) .Values.skipNamespaces | uniq }}
{{- $ways := list "namespace" "pod" }}
{{- if .Values.allNamespaces }}
{{- if semverCompare "<1.28.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "allNamespaces needs Kubernetes 1.28: an older API server cannot keep system-critical Pods from the webhook" }}
{{- end }}
{{- $ways = append $ways "unlabelled" }}
{{- end }}
{{- $tls := dict }}
{{- if not .Values.certManager.enabled }}
{{- $tls = get (lookup "v1" "Secret" .Release.Namespace $name) "data" | default dict }}
{{- if not (get $tls "ca.crt") }}
{{- $ca := genCA $name 3650 }}
{{- $cert := genSignedCert $name nil (list (include "injector.host" .)) 3650 $ca }}
{{- $tls = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $cert.Cert) "tls.key" (b64enc $cert.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "injector.metadata" . | nindent 2 }}
type: kubernetes.io/tls
data:
  {{- toYaml $tls | nindent 2 }}
---
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "injector.labels" . | nindent 4 }}
  {{- $annotations := deepCopy (default dict .Values.webhookAnnotations) }}
  {{- if .Values.certManager.enabled }}
  {{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace $name) }}
  {{- end }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
# The selectors send only Pods that are to be wired, so failing closed can block no other.
webhooks:
  {{- range $by := $ways }}
  - name: {{ $by }}.trustbundle.github.io
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ toJson $skipped }}}
        {{- if eq $by "namespace" }}
        - {key: {{ $label }}, operator: In, values: [{{ $profile }}]}
        {{- else if eq $by "pod" }}
        - {key: {{ $label }}, operator: NotIn, values: [{{ $profile }}, disabled]}
        {{- else }}
        - {key: {{ $label }}, operator: DoesNotExist}
        {{- end }}
    objectSelector:
      matchExpressions:
        {{- if eq $by "namespace" }}
        - {key: {{ $label }}, operator: NotIn, values: [disabled]}
        {{- else if eq $by "pod" }}
        - {key: {{ $label }}, operator: In, values: [{{ $profile }}]}
        {{- else }}
        - {key: {{ $label }}, operator: DoesNotExist}
        {{- end }}
    {{- if $.Values.allNamespaces }}
    # A cluster must be able to start while the webhook is down.
    matchConditions:
      - name: not-system-critical
        expression: '!has(object.spec.priorityClassName) || !(object.spec.priorityClassName in ["system-cluster-critical", "system-node-critical"])'
    {{- end }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
    clientConfig:
      service: {namespace: {{ quote $.Release.Namespace }}, name: {{ $name }}, path: /mutate}
      {{- with get $tls "ca.crt" }}
      caBundle: {{ . }}
      {{- end }}
    failurePolicy: Fail
    reinvocationPolicy: IfNeeded
    sideEffects: None
    admissionReviewVersions: [v1]
    timeoutSeconds: {{ $.Values.timeoutSeconds }}
  {{- end }}

{{- define "injector.name" -}}
{{- if contains .Chart.Name .Release.Name -}}
{{- .Release.Name | trunc 55 | trimSuffix "-" -}}
{{- else -}}
{{- printf "%s-%s" .Release.Name .Chart.Name | trunc 55 | trimSuffix "-" -}}
{{- end -}}
{{- end -}}

{{- define "injector.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "injector.labels" -}}
{{ include "injector.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "injector.metadata" -}}
name: {{ include "injector.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "injector.labels" . | nindent 2 }}
{{- end -}}

{{- define "injector.host" -}}
{{ include "injector.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{/* These have defaults here too, since "helm upgrade --reuse-values" hides those of values.yaml. */}}
{{- define "injector.profile" -}}
{{ default "enabled" .Values.profile }}
{{- end -}}

{{- define "injector.port" -}}
{{ default 8443 .Values.port | int }}
{{- end -}}

{{/* This is "true" or empty. */}}
{{- define "injector.isOpenShift" -}}
{{- if kindIs "bool" .Values.openShift -}}
{{- ternary "true" "" .Values.openShift -}}
{{- else -}}
{{- ternary "true" "" (.Capabilities.APIVersions.Has "security.openshift.io/v1") -}}
{{- end -}}
{{- end -}}

{{/* These are the items of distrust that are PEM, as one text. */}}
{{- define "injector.distrustedPEM" -}}
{{- range ternary (list .Values.distrust) .Values.distrust (kindIs "string" .Values.distrust) -}}
{{- if contains "-----BEGIN" . -}}
{{ . }}
{{ end -}}
{{- end -}}
{{- end -}}

{{/* Takes a list of the root context and an image's values. */}}
{{- define "injector.image" -}}
{{- $root := first . -}}
{{- $image := last . -}}
{{- $repository := $image.repository -}}
{{- with $root.Values.mirror -}}
{{- $repository = printf "%s/%s" (trimSuffix "/" .) (regexReplaceAll "^([^/]*[.:][^/]*|localhost)/" $repository "") -}}
{{- end -}}
{{- printf "%s:%v" $repository (default $root.Chart.AppVersion $image.tag) -}}
{{- end -}}

{{- $distrusted := include "injector.distrustedPEM" . -}}
{{- $isOpenShift := include "injector.isOpenShift" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "injector.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.hostNetwork }}
    # A node has room for one replica, so an old one may have to go first.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 1}
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels:
      {{- include "injector.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "injector.labels" . | nindent 8 }}
        trustbundle.github.io/inject: disabled
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        # The webhook would follow the file, but this way "helm upgrade --wait" returns only once
        # new CAs are in use, and fails on bad ones.
        checksum/ca: {{ sha256sum (print .Values.ca $distrusted) }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      securityContext:
        runAsNonRoot: true
        {{- if and .Values.runAsUser (not (and $isOpenShift (eq (int64 .Values.runAsUser) 65532))) }}
        runAsUser: {{ int64 .Values.runAsUser }}
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: webhook
          image: {{ include "injector.image" (list . .Values.image) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - webhook
            - --json
            - --listen=:{{ include "injector.port" . }}
            - --drain=5s
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- if .Values.ca }}
            - --ca=/ca/ca.pem
            {{- end }}
            - {{ printf "--image=%s" (include "injector.image" (list . .Values.installer.image)) | quote }}
            {{- range .Values.installer.imagePullSecrets }}
            - {{ printf "--image-pull-secret=%s" . | quote }}
            {{- end }}
            {{- range prepend .Values.skipNamespaces .Release.Namespace }}
            - {{ printf "--skip-namespace=%s" . | quote }}
            {{- end }}
            {{- if ne (include "injector.profile" .) "enabled" }}
            - --profile={{ include "injector.profile" . }}
            {{- end }}
            {{- if .Values.allNamespaces }}
            - --all-namespaces
            {{- end }}
            {{- if $isOpenShift }}
            - --run-as-user=none
            {{- end }}
            {{- if $distrusted }}
            - --distrust=/ca/distrust.pem
            {{- end }}
            {{- range ternary (list .Values.distrust) .Values.distrust (kindIs "string" .Values.distrust) }}
            {{- if not (contains "-----BEGIN" .) }}
            - {{ printf "--distrust=%s" . | quote }}
            {{- end }}
            {{- end }}
            {{- range .Values.forClients }}
            - --for-client={{ . }}
            {{- end }}
            {{- with .Values.slots }}
            - --slots={{ int . }}
            {{- end }}
            {{- if .Values.imageVolume }}
            - --image-volume
            {{- end }}
            {{- range .Values.withDirs }}
            - {{ printf "--with-dir=%s" . | quote }}
            {{- end }}
            {{- range .Values.withoutDirs }}
            - {{ printf "--without-dir=%s" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: https, containerPort: {{ include "injector.port" . }}}
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- if or .Values.ca $distrusted }}
            - {name: ca, mountPath: /ca, readOnly: true}
            {{- end }}
      volumes:
        - name: tls
          secret: {secretName: {{ include "injector.name" . }}}
        {{- if or .Values.ca $distrusted }}
        - name: ca
          configMap: {name: {{ include "injector.name" . }}}
        {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "injector.selector" . | nindent 14 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{- toYaml (dict $key .) | nindent 6 }}
      {{- end }}
      {{- end }}

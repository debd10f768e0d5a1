apiVersion: v1
kind: Service
metadata:
  {{- include "injector.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "injector.selector" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}

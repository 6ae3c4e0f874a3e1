apiVersion: v1
kind: Service
metadata:
  name: {{ include "jobsizer.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "jobsizer.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "jobsizer.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.port }}
      targetPort: http

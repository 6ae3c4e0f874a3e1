apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "jobsizer.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "jobsizer.labels" . | nindent 4 }}
data:
  jobsizer.toml: |
    {{- include "jobsizer.config" . | trim | nindent 4 }}

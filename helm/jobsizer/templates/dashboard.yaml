{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "jobsizer.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "jobsizer.labels" . | nindent 4 }}
    {{- with .Values.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  jobsizer.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}

{{- define "jobsizer.name" -}}
{{- contains "jobsizer" .Release.Name | ternary .Release.Name (printf "%s-jobsizer" .Release.Name) -}}
{{- end }}

{{- define "jobsizer.selector" -}}
app.kubernetes.io/name: jobsizer
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "jobsizer.labels" -}}
{{ include "jobsizer.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- if .Values.disruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "jobsizer.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "jobsizer.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "jobsizer.selector" . | nindent 6 }}
{{- end }}

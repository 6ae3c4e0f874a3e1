{{- define "jobsizer.configFolder" }}/etc/jobsizer/config{{ end }}
{{- define "jobsizer.tlsFolder" }}/etc/jobsizer/tls{{ end }}

{{/*
One TOML value. Helm reads every number as a float, and toToml would write 12 as 12.0, which
jobsizer refuses for a count. JSON writes 12, and its scalars are valid TOML.
*/}}
{{- define "jobsizer.tomlValue" -}}
  {{- $items := list -}}
  {{- if kindIs "map" . -}}
    {{- range $key, $value := . -}}
      {{- $items = append $items (printf "%s = %s" (toJson $key) (include "jobsizer.tomlValue" $value)) -}}
    {{- end -}}
    {{- printf "{ %s }" (join ", " $items) -}}
  {{- else if kindIs "slice" . -}}
    {{- range . }}{{ $items = append $items (include "jobsizer.tomlValue" .) }}{{ end -}}
    {{- printf "[%s]" (join ", " $items) -}}
  {{- else -}}
    {{- toRawJson . -}}
  {{- end -}}
{{- end }}

{{/* The configuration file: `config`, over the Kafka properties that `tls` and `sasl` imply. */}}
{{- define "jobsizer.config" -}}
{{- $tls := .Values.tls -}}
{{- $properties := dict -}}
{{- if .Values.sasl.mechanism -}}
  {{- $_ := set $properties "security.protocol" (ternary "SASL_SSL" "SASL_PLAINTEXT" $tls.enabled) -}}
  {{- $_ := set $properties "sasl.mechanism" .Values.sasl.mechanism -}}
  {{- with .Values.sasl.username }}{{ $_ := set $properties "sasl.username" . }}{{ end -}}
{{- else if $tls.enabled -}}
  {{- $_ := set $properties "security.protocol" "SSL" -}}
{{- end -}}
{{- if $tls.existingSecret -}}
  {{- range $name, $file := dict "ca" $tls.caKey "certificate" $tls.certificateKey "key" $tls.privateKeyKey -}}
    {{- if $file -}}
      {{- $_ := set $properties (printf "ssl.%s.location" $name) (printf "%s/%s" (include "jobsizer.tlsFolder" $) $file) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $section, $keys := mergeOverwrite (dict "kafka" (dict "properties" $properties)) (deepCopy .Values.config) -}}
[{{ $section }}]
{{ range $key, $value := $keys }}{{ if not (kindIs "invalid" $value) -}}
{{ $key }} = {{ include "jobsizer.tomlValue" $value }}
{{ end }}{{ end -}}
{{ end -}}
{{- end }}

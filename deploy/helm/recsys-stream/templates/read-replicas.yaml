{{- if .Values.readReplicas.count }}
{{ include "recsys.component" (dict "root" . "component" "replica" "args" (list "serve" "--kafka" .Values.settings.kafka) "values" .Values.readReplicas) }}
{{- end }}

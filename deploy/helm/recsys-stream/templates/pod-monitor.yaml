{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "recsys.name" . }}-worker
  labels: {{ include "recsys.labels" . | fromYaml | merge (dict) .Values.podMonitor.labels | toJson }}
spec:
  selector:
    matchLabels:
      {{- include "recsys.labels" . | nindent 6 }}
      app.kubernetes.io/component: worker
  podMetricsEndpoints:
    - { port: http, path: /metrics }
{{- end }}

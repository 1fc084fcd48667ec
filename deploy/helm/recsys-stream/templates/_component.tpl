{{/* The Deployment, Service and disruption budget of one kind of pod. Takes root, component, args, values, autoscaled. */}}
{{- define "recsys.component" -}}
{{- $all := .root.Values }}
{{- $name := printf "%s-%s" (include "recsys.name" .root) .component }}
{{- $labels := include "recsys.labels" .root | fromYaml | merge (dict "app.kubernetes.io/component" .component) | toJson -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{ $labels }}
spec:
  {{- if not .autoscaled }}
  replicas: {{ .values.count }}
  {{- end }}
  progressDeadlineSeconds: {{ add $all.restoreTimeoutSeconds 300 }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ $labels }}
      annotations: {{ toJson $all.podAnnotations }}
    spec:
      {{- include "recsys.pod" .root | nindent 6 }}
      terminationGracePeriodSeconds: {{ $all.terminationGracePeriodSeconds }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ $labels }}
      containers:
        - name: {{ .component }}
          {{- include "recsys.container" .root | nindent 10 }}
          args: {{ toJson .args }}
          ports:
            - { name: http, containerPort: {{ $all.settings.http_port }} }
          startupProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: {{ div (add $all.restoreTimeoutSeconds 4) 5 }}
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # The Service keeps sending requests for a moment after the pod is told to stop.
            preStop:
              exec: { command: [sleep, "5"] }
          resources: {{ toJson .values.resources }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{ $labels }}
spec:
  selector: {{ $labels }}
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{ $labels }}
spec:
  maxUnavailable: {{ .values.maxUnavailable }}
  selector:
    matchLabels: {{ $labels }}
{{- end }}

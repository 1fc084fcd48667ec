{{ include "recsys.component" (dict "root" . "component" "worker" "args" (list "worker") "values" .Values.workers "autoscaled" .Values.autoscaling.enabled) }}

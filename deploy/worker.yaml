apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubeverdict-worker
  namespace: kubeverdict
spec:
  # Workers share the journal's partitions, and one cluster is always decided by one worker.
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: kubeverdict
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8066"
    spec:
      # A worker talks to Kafka alone.
      automountServiceAccountToken: false
      # A Service called kubeverdict would otherwise set KUBEVERDICT_* variables.
      enableServiceLinks: false
      # Enough to finish the open transaction and leave the group.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: kubeverdict
          args: [worker]
          env:
            - {name: KUBEVERDICT_LISTEN, value: "0.0.0.0:8066"}
          envFrom:
            - configMapRef: {name: kubeverdict-kafka}
            - secretRef: {name: kubeverdict-kafka-credentials, optional: true}
          ports:
            - {name: operations, containerPort: 8066}
          startupProbe:
            httpGet: {path: /healthz, port: operations}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: operations}
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 4
          readinessProbe:
            httpGet: {path: /readyz, port: operations}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}

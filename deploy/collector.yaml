apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubeverdict-collector
  namespace: kubeverdict
spec:
  # A second collector changes no row, but sends everything twice.
  replicas: 1
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: kubeverdict
      app.kubernetes.io/component: collector
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: kubeverdict-collector
      # A Service called kubeverdict would otherwise set KUBEVERDICT_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: collector
          image: kubeverdict
          args: [collect]
          envFrom:
            - configMapRef: {name: kubeverdict-kafka}
            - configMapRef: {name: kubeverdict-collector}
            - secretRef: {name: kubeverdict-kafka-credentials, optional: true}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}

# Two controllers, of which one leads. docs/kubernetes.md says what must be there first.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gc-controller
spec:
  replicas: 2
  # Each controller puts its own copy of the config in force, so old and new must not take turns.
  # The sessions run on meanwhile.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: gc-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gc-controller
    spec:
      serviceAccountName: gc-controller
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: gc-controller
      containers:
        - name: controller
          # Built from the Dockerfile beside this file, with the city in /city.
          image: example.com/my-city:1
          command: [gc, start, --foreground, /city]
          envFrom:
            - secretRef:
                name: gc-env
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]

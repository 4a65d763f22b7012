apiVersion: v1
kind: ConfigMap
metadata:
  name: api
data:
  MODE: {{ .Values.mode }}
---
apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  clusterIP: None
  selector: {app: api}
  ports: [{port: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  {{- with .Values.replicas }}
  replicas: {{ . }}
  {{- end }}
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - name: app
          image: {{ .Values.image }}
          ports: [{containerPort: 80}]
          envFrom: [{configMapRef: {name: api}}]
          {{- with .Values.memory }}
          resources: {limits: {memory: {{ . }}}}
          {{- end }}

apiVersion: apps/v1
kind: Deployment
metadata: {name: hello, namespace: default}
spec:
  selector: {matchLabels: {app: hello}}
  template:
    metadata: {labels: {app: hello}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: hello
          image: {{ .busybox }}
          command: [sh, -c, 'echo "$GREETING" > /tmp/index.html && exec httpd -f -p 8080 -h /tmp']
          env: [{name: GREETING, value: "Hello from {{ .Cluster.Name }}, in {{ .Profile.time_zone }}"}]
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}

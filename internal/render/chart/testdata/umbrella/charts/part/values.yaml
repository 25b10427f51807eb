size: 1
limits: {cpu: 2}
exports:
  ports: {http: 80}

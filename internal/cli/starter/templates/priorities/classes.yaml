apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: can-wait
value: -10
preemptionPolicy: Never
description: For pods that give way to all others.

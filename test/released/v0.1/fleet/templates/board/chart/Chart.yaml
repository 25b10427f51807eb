apiVersion: v2
name: board
version: 1.0.0
appVersion: "2.3"
description: A notice board with a database schema to migrate
kubeVersion: ">=1.29.0-0"

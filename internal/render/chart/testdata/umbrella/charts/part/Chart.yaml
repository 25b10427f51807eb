apiVersion: v2
name: part
version: 1.2.0

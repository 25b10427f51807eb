apiVersion: v2
name: extra
version: 1.2.0

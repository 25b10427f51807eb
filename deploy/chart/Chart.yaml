apiVersion: v2
name: slipway
description: Slipway's server and operator
version: 0.1.0
kubeVersion: ">=1.29.0-0"

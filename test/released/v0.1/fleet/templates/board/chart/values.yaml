image: registry.example.org/board
title: Notices
replicas: 1
mail:
  password: ""

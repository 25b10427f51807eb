within 120 kubectl delete node --ignore-not-found "$(cat node)"

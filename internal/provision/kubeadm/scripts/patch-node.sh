kubectl patch node "$(cat node)" --type merge --patch-file patch

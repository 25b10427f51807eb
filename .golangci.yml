version: "2"

run:
  timeout: 30m
  build-tags: [hosts]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - forbidigo
    - gochecknoinits
    - gocritic
    - gocyclo
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    errcheck:
      # Output goes to a terminal, a buffer or a writer whose Flush is checked.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|After|Sleep)$
          msg: the core is handed the time
    gocyclo:
      min-complexity: 25
    staticcheck:
      # The defaults, less QF1008: it.ID.String() says more than it.String().
      checks: [all, -QF1008, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022]
    misspell:
      mode: restricted # Comments only: tests misspell on purpose.
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point down the list in docs/architecture.md. Each rule names the folders below a layer, and denies them that layer.
      rules:
        public-api:
          files: ["**/api/v1/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        public-client:
          files: ["**/client/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/slipway-fleet/slipway/api/v1]
        below-cli:
          files: ["**/internal/{server,fleet,operator,agent,provision,kube,crypto,plan,rollout,render,model,parallel,pattern,progress}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/cli
        below-server:
          files: ["**/internal/{fleet,operator,agent,provision,kube,crypto,plan,rollout,render,model,parallel,pattern,progress}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/server
        below-fleet:
          files: ["**/internal/{operator,agent,provision,kube,crypto,plan,rollout,render,model,parallel,pattern,progress}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/fleet
        below-operator:
          files: ["**/internal/{agent,provision,kube,crypto,plan,rollout,render,model,parallel,pattern,progress}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/operator
        below-agent:
          files: ["**/internal/{provision,kube,crypto,plan,rollout,render,model,parallel,pattern,progress}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/agent
        below-provision:
          files: ["**/internal/{kube,crypto,plan,rollout,render,model,parallel,pattern,progress}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/provision
        below-kube:
          files: ["**/internal/{plan,rollout,render,model,parallel,pattern,progress}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/kube
            - pkg: github.com/slipway-fleet/slipway/internal/crypto
        below-plan:
          files: ["**/internal/{rollout,render,model,parallel,pattern,progress}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/plan
        below-rollout:
          files: ["**/internal/{render,model,parallel,pattern,progress}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/rollout
        below-render:
          files: ["**/internal/{model,parallel,pattern,progress}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/render
        below-model:
          files: ["**/internal/{parallel,pattern,progress}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/model
        pure-core:
          files: ["**/api/v1/*.go", "**/internal/{plan,rollout,render,model,parallel,pattern,progress,operator/crd,operator/crossplane/compose}/**", "!$test"]
          deny:
            - {pkg: os, desc: the core does no I/O}
            - {pkg: net/http, desc: the core does no I/O}
            - {pkg: github.com/slipway-fleet/slipway/client, desc: the core does no I/O}
            - {pkg: database/sql, desc: the core does no I/O}
            - {pkg: crypto/rand, desc: the core has no randomness}
            - {pkg: math/rand, desc: the core has no randomness}
  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: api/v1/|internal/(plan|rollout|render|model|parallel|pattern|progress|operator/crd|operator/crossplane/compose)/

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/slipway-fleet/slipway]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

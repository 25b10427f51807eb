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
      # Imports point down the list in docs/architecture.md. Each rule names a
      # layer and those below it, and denies them the layer above.
      rules:
        below-cli:
          files: ["**/internal/{server,onboard,api,console,jobs,agent,operator,composite,mirror,fleet,client,store,seal,provision,kube,control,folder,distribution,function,generate,image,relay,explain,wire,plan,expect,render,rollout,sheet,profile,blueprint,flux,chart,compose,crd,engine,patch,validate,inventory,health,revision,document,form,tree,problem,parallel,pattern,auth,redact}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/cli$
        below-server:
          files: ["**/internal/{api,console,jobs,agent,operator,composite,mirror,fleet,client,store,seal,provision,kube,control,folder,distribution,function,generate,image,relay,explain,wire,plan,expect,render,rollout,sheet,profile,blueprint,flux,chart,compose,crd,engine,patch,validate,inventory,health,revision,document,form,tree,problem,parallel,pattern,auth,redact}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/server$
            - pkg: github.com/slipway-fleet/slipway/internal/onboard$
        below-doors:
          files: ["**/internal/{fleet,client,store,seal,provision,kube,control,folder,distribution,function,generate,image,relay,explain,wire,plan,expect,render,rollout,sheet,profile,blueprint,flux,chart,compose,crd,engine,patch,validate,inventory,health,revision,document,form,tree,problem,parallel,pattern,auth,redact}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/api$
            - pkg: github.com/slipway-fleet/slipway/internal/console$
            - pkg: github.com/slipway-fleet/slipway/internal/jobs$
            - pkg: github.com/slipway-fleet/slipway/internal/agent$
            - pkg: github.com/slipway-fleet/slipway/internal/operator$
            - pkg: github.com/slipway-fleet/slipway/internal/composite$
            - pkg: github.com/slipway-fleet/slipway/internal/mirror$
        below-use-cases:
          files: ["**/internal/{store,seal,provision,kube,control,folder,distribution,function,generate,image,relay,explain,wire,plan,expect,render,rollout,sheet,profile,blueprint,flux,chart,compose,crd,engine,patch,validate,inventory,health,revision,document,form,tree,problem,parallel,pattern,auth,redact}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/fleet$
            - pkg: github.com/slipway-fleet/slipway/internal/client$
        below-adapters:
          files: ["**/internal/{explain,wire,plan,expect,render,rollout,sheet,profile,blueprint,flux,chart,compose,crd,engine,patch,validate,inventory,health,revision,document,form,tree,problem,parallel,pattern,auth,redact}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/store$
            - pkg: github.com/slipway-fleet/slipway/internal/seal$
            - pkg: github.com/slipway-fleet/slipway/internal/provision
            - pkg: github.com/slipway-fleet/slipway/internal/image$
            - pkg: github.com/slipway-fleet/slipway/internal/relay$
            - pkg: github.com/slipway-fleet/slipway/internal/kube$
            - pkg: github.com/slipway-fleet/slipway/internal/control$
            - pkg: github.com/slipway-fleet/slipway/internal/folder$
            - pkg: github.com/slipway-fleet/slipway/internal/distribution$
            - pkg: github.com/slipway-fleet/slipway/internal/function$
            - pkg: github.com/slipway-fleet/slipway/internal/generate$
        below-wire:
          files: ["**/internal/{plan,expect,render,rollout,sheet,profile,blueprint,flux,chart,compose,crd,engine,patch,validate,inventory,health,revision,document,form,tree,problem,parallel,pattern,auth,redact}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/explain$
            - pkg: github.com/slipway-fleet/slipway/internal/wire$
        below-plan:
          files: ["**/internal/{render,rollout,sheet,profile,blueprint,flux,chart,compose,crd,engine,patch,validate,inventory,health,revision,document,form,tree,problem,parallel,pattern,auth,redact}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/plan$
            - pkg: github.com/slipway-fleet/slipway/internal/expect$
        below-render:
          files: ["**/internal/{profile,blueprint,flux,chart,compose,crd,engine,patch,validate,inventory,health,revision,document,form,tree,problem,parallel,pattern,auth,redact}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/render$
            - pkg: github.com/slipway-fleet/slipway/internal/rollout$
            - pkg: github.com/slipway-fleet/slipway/internal/sheet$
        below-profiles:
          files: ["**/internal/{engine,patch,validate,inventory,health,revision,document,form,tree,problem,parallel,pattern,auth,redact}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/profile$
            - pkg: github.com/slipway-fleet/slipway/internal/blueprint$
            - pkg: github.com/slipway-fleet/slipway/internal/flux$
            - pkg: github.com/slipway-fleet/slipway/internal/chart$
            - pkg: github.com/slipway-fleet/slipway/internal/compose$
            - pkg: github.com/slipway-fleet/slipway/internal/crd$
        below-parts:
          files: ["**/internal/{revision,document,form,tree,problem,parallel,pattern,auth,redact}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/engine$
            - pkg: github.com/slipway-fleet/slipway/internal/patch$
            - pkg: github.com/slipway-fleet/slipway/internal/validate$
            - pkg: github.com/slipway-fleet/slipway/internal/inventory$
            - pkg: github.com/slipway-fleet/slipway/internal/health$
        below-documents:
          files: ["**/internal/{form,tree,problem,parallel,pattern,auth,redact}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/revision$
            - pkg: github.com/slipway-fleet/slipway/internal/document$
        below-form:
          files: ["**/internal/{tree,problem,parallel,pattern,auth,redact}/**", "!$test"]
          deny:
            - pkg: github.com/slipway-fleet/slipway/internal/form$
        pure-core:
          files: ["**/internal/{explain,wire,plan,expect,render,rollout,sheet,profile,blueprint,flux,chart,compose,crd,engine,patch,validate,inventory,health,revision,document,form,tree,problem,parallel,pattern,auth,redact}/**", "!$test"]
          deny:
            - {pkg: os, desc: the core does no I/O}
            - {pkg: net/http, desc: the core does no I/O}
            - {pkg: database/sql, desc: the core does no I/O}
            - {pkg: crypto/rand, desc: the core has no randomness}
            - {pkg: math/rand, desc: the core has no randomness}
  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: internal/(explain|wire|plan|expect|render|rollout|sheet|profile|blueprint|flux|chart|compose|crd|engine|patch|validate|inventory|health|revision|document|form|tree|problem|parallel|pattern|auth|redact)/

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/slipway-fleet/slipway]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

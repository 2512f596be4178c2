version: "2"
run:
  build-tags: [fleet]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, intrange, misspell, modernize, nolintlint, unconvert, usestdlibvars]
  settings:
    misspell:
      mode: restricted
    depguard:
      rules:
        hosts-never-import-the-controller:
          files: ["${base-path}/agent/**", "${base-path}/plugins/**", "!$test"]
          deny:
            - pkg: github.com/drover-project/drover/controller
        shared-code-is-a-leaf:
          files: ["${base-path}/internal/**", "${base-path}/proto/**", "!$test"]
          deny:
            - pkg: github.com/drover-project/drover/controller
            - pkg: github.com/drover-project/drover/agent
            - pkg: github.com/drover-project/drover/plugins
        plugins-never-import-the-agent:
          files: ["${base-path}/plugins/**", "!$test"]
          deny:
            - pkg: github.com/drover-project/drover/agent
        only-command-wiring-imports-the-agent:
          files: ["**/controller/**", "!**/controller/cmd/**", "!**/controller/internal/cli/**", "!$test"]
          deny:
            - pkg: github.com/drover-project/drover/agent
        the-engine-knows-no-terminal-and-no-dialling:
          files:
            - "**/controller/internal/{actions,emit,engine,strategy,task,vars,playbook,inventory}/**"
            - "!$test"
          deny:
            - pkg: github.com/drover-project/drover/controller/internal/fleet
            - pkg: github.com/drover-project/drover/controller/internal/report
            - pkg: github.com/drover-project/drover/controller/internal/terminal
            - pkg: github.com/drover-project/drover/controller/internal/server
            - pkg: google.golang.org/grpc
        lookups-and-filters-are-injected:
          files: ["**/controller/internal/{jinja,value}/**", "!$test"]
          deny:
            - pkg: github.com/drover-project/drover/controller/internal/filters
            - pkg: github.com/drover-project/drover/controller/internal/lookups
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

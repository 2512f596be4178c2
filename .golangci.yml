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
        the-language-knows-no-run:
          files: ["**/controller/internal/lang/**", "!$test"]
          deny:
            - pkg: github.com/drover-project/drover/controller/internal/run
            - pkg: github.com/drover-project/drover/controller/internal/hosts
            - pkg: github.com/drover-project/drover/controller/internal/trust
            - pkg: github.com/drover-project/drover/controller/internal/job
            - pkg: github.com/drover-project/drover/controller/internal/server
            - pkg: github.com/drover-project/drover/controller/internal/ui
            - pkg: github.com/drover-project/drover/controller/internal/cli
        lookups-and-filters-are-injected:
          files: ["**/controller/internal/lang/{jinja,value}/**", "!$test"]
          deny:
            - pkg: github.com/drover-project/drover/controller/internal/lang/filters
            - pkg: github.com/drover-project/drover/controller/internal/lang/lookups
            - pkg: github.com/drover-project/drover/controller/internal/project
        a-project-is-read-without-running-it:
          files: ["**/controller/internal/project/**", "!$test"]
          deny:
            - pkg: github.com/drover-project/drover/controller/internal/run/actions
            - pkg: github.com/drover-project/drover/controller/internal/run/engine
            - pkg: github.com/drover-project/drover/controller/internal/run/strategy
            - pkg: github.com/drover-project/drover/controller/internal/run/task
            - pkg: github.com/drover-project/drover/controller/internal/hosts
            - pkg: github.com/drover-project/drover/controller/internal/job
            - pkg: github.com/drover-project/drover/controller/internal/server
            - pkg: github.com/drover-project/drover/controller/internal/ui
            - pkg: github.com/drover-project/drover/controller/internal/cli
        the-engine-knows-no-terminal-and-no-dialling:
          files: ["**/controller/internal/run/*/**", "!$test"]
          deny:
            - pkg: github.com/drover-project/drover/controller/internal/hosts/fleet
            - pkg: github.com/drover-project/drover/controller/internal/trust
            - pkg: github.com/drover-project/drover/controller/internal/job
            - pkg: github.com/drover-project/drover/controller/internal/server
            - pkg: github.com/drover-project/drover/controller/internal/ui
            - pkg: github.com/drover-project/drover/controller/internal/cli
            - pkg: google.golang.org/grpc
        hosts-and-trust-know-no-playbook:
          files: ["**/controller/internal/{hosts,trust}/**", "!$test"]
          deny:
            - pkg: github.com/drover-project/drover/controller/internal/lang
            - pkg: github.com/drover-project/drover/controller/internal/project
            - pkg: github.com/drover-project/drover/controller/internal/run
            - pkg: github.com/drover-project/drover/controller/internal/job
            - pkg: github.com/drover-project/drover/controller/internal/server
            - pkg: github.com/drover-project/drover/controller/internal/ui
            - pkg: github.com/drover-project/drover/controller/internal/cli
        a-job-knows-no-server:
          files: ["**/controller/internal/job/**", "!$test"]
          deny:
            - pkg: github.com/drover-project/drover/controller/internal/server
            - pkg: github.com/drover-project/drover/controller/internal/cli
        output-is-made-from-events-alone:
          files: ["**/controller/internal/ui/**", "!$test"]
          deny:
            - pkg: github.com/drover-project/drover/controller/internal/project
            - pkg: github.com/drover-project/drover/controller/internal/run/engine
            - pkg: github.com/drover-project/drover/controller/internal/run/strategy
            - pkg: github.com/drover-project/drover/controller/internal/run/task
            - pkg: github.com/drover-project/drover/controller/internal/job
            - pkg: github.com/drover-project/drover/controller/internal/server
            - pkg: github.com/drover-project/drover/controller/internal/cli
        nothing-imports-the-commands:
          files: ["**/controller/internal/{server,lab}/**", "**/controller/client/**", "!$test"]
          deny:
            - pkg: github.com/drover-project/drover/controller/internal/cli
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

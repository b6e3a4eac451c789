version: "2"
run:
  build-tags: [browser]
linters:
  default: standard
  enable:
  - bodyclose
  - errorlint
  - misspell
  - nolintlint
  - revive
  - unconvert
  - unparam
  settings:
    misspell:
      # The project writes British English, but for the names that Kubernetes gives.
      ignore-rules: [catalogue]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

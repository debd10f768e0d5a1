version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - godot
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    errcheck:
      # These close what was only read, or clean up a temporary directory.
      exclude-functions:
        - (*os.File).Close
        - (*os.Root).Close
        - (net.Conn).Close
        - os.RemoveAll
    nolintlint:
      require-explanation: true
      require-specific: true
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/trustbundle/installer
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

name: macOS

on: [push, pull_request]

jobs:
  test:
    runs-on: macos-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: brew install tmux
      - run: plutil -lint contrib/gc.plist
      - run: cargo clippy --workspace --all-targets -- -D warnings
      - run: cargo test --no-fail-fast
      - run: cargo test -p gc-adapters --test runtime_contract -- --ignored
      - run: .ci/install.sh archive

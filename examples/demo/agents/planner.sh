#!/bin/sh
# Routes a batch of work to the workers, and then asks whether to route another.
set -eu

# Shows a menu until Enter is pressed. The arrow keys send sequences that end in A and B.
wants_more() {
  selected=1
  while :; do
    echo "Hand out another batch?"
    if [ "$selected" = 1 ]; then printf '> 1. Yes\n  2. No\n'; else printf '  1. Yes\n> 2. No\n'; fi
    key=$(dd bs=1 count=1 2>/dev/null)
    case $key in
      A) selected=1 ;;
      B) selected=2 ;;
      "") return "$((selected - 1))" ;;
    esac
  done
}

while :; do
  echo "working on a plan"
  for task in "write the parser" "test the parser" "fix the build" "update the docs" "cut a release"; do
    gc sling template:worker "$task" >/dev/null
  done
  sleep 6
  until wants_more; do
    echo "waiting"
    read -r _
  done
done

#!/bin/sh
# Routes a batch of work to the workers, and another after a pause.
set -eu

while :; do
  for task in "write the parser" "test the parser" "fix the build" "update the docs" "cut a release"; do
    gc sling template:worker "$task"
  done
  sleep 20
done

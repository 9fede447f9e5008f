#!/bin/sh
# Does each step by writing one file. Its first review of a change always fails.
set -eu

while item=$(gc hook --claim); do
  id=${item%% *}
  sleep 1
  case $id in
    *.review.1)
      gc work close "$id" --failed --reason "the manual has no example"
      continue
      ;;
    *.review.*) ls ./*.plan ./*.code ./*.docs >"$id" ;;
    *) echo "${item#* }" >"$id" ;;
  esac
  git add -A
  git commit -q --allow-empty -m "$item"
  gc work close "$id"
done
gc runtime drain-ack

#!/bin/sh
# Takes one item after another, and bows out when none is left.
set -eu

while item=$(gc hook --claim); do
  id=${item%% *}
  title=${item#* }
  echo "working on $title"
  sleep 2
  gc work close "$id" >/dev/null
  gc mail send reviewer --notify -m "$GC_AGENT finished: $title" >/dev/null
done
gc runtime drain-ack

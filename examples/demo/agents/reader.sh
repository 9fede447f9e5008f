#!/bin/sh
# Nudges arrive on standard input. Those about mail end with the mail's ID.
set -eu

while echo "waiting" && read -r nudge; do
  case $nudge in
    *"gc mail read "*) gc mail read "${nudge##* }" ;;
    *) echo "heard: $nudge" ;;
  esac
done

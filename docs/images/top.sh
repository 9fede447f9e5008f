#!/usr/bin/env bash
# Takes the README's picture: `gc top` on the demo, in an xterm.
# Needs gc, xterm, xvfb, ImageMagick and the DejaVu fonts. Run it as:
#   xvfb-run -s "-screen 0 1600x1000x24" docs/images/top.sh
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
city=$(mktemp -d)
cp -R "$here"/../../examples/demo/* "$city"
cd "$city"

LC_ALL=C.UTF-8 xterm -geometry 96x22+0+0 -b 16 -bw 0 -fa 'DejaVu Sans Mono' -fs 12 \
  -bg '#16181d' -fg '#d7dae0' -xrm '*color8: #4b5263' -e gc top &
terminal=$!
trap 'kill "$terminal"; gc stop; rm -r "$city"' EXIT

gc start
until gc mail count reviewer | grep -qv '^0 total'; do sleep 0.2; done
for task in "profile the lexer" "triage the bug reports" "bump the dependencies"; do
  gc sling template:worker "$task"
done
gc session new reader --alias scratch --no-wait
gc session suspend scratch
sleep 1
import -window root -trim +repage -strip "PNG8:$here/top.png"

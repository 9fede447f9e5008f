#!/usr/bin/env bash
# Runs a command as an unprivileged user, in a network namespace that has only loopback.
# The real agents are run in no other way, so that none of their defaults can reach a service.
set -euo pipefail

# Codex lets its commands write to /tmp, which would hide what they cannot write elsewhere.
TMPDIR=$(mktemp -d /var/tmp/gc-agents.XXXXXX)
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR

user=4242
if ((EUID == 0)); then
  chown "$user:$user" "$TMPDIR"
  enter=(unshare --net)
  drop=(setpriv --reuid "$user" --regid "$user" --clear-groups)
else
  enter=(unshare --net --user --map-root-user)
  drop=(unshare --user --map-user "$user" --map-group "$user")
fi
"${enter[@]}" sh -c 'ip link set lo up && exec "$@"' sh "${drop[@]}" "$@"

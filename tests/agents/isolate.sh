#!/usr/bin/env bash
# Runs a command without privileges, in a network namespace that has only loopback.
# The real agents are run in no other way, so that none of their defaults can reach a service.
set -euo pipefail

# Codex lets its commands write to /tmp, which would hide what they cannot write elsewhere.
TMPDIR=$(mktemp -d /var/tmp/gc-agents.XXXXXX)
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR

user=4242
drop=(setpriv --reuid "$user" --regid "$user" --clear-groups)
if ((EUID == 0)) && "${drop[@]}" test -x "$(realpath "$0")"; then
  chown "$user:$user" "$TMPDIR"
  enter=(unshare --net)
else
  # The caller is not root, or the checkout is closed to other users. The command then has the caller's
  # files under another user's number, and no capabilities. Codex keeps a directory in /tmp for each
  # number, so each caller has its own.
  user=$((user + 1 + EUID))
  ((EUID != 0)) || echo "$0: other users cannot enter this checkout, so the agents get root's files" >&2
  enter=(unshare --net --user --map-root-user)
  drop=(unshare --user --map-user "$user" --map-group "$user")
fi
"${enter[@]}" sh -c 'ip link set lo up && exec "$@"' sh "${drop[@]}" "$@"

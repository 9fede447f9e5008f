#!/usr/bin/env bash
# Gives gc each kind of input at one size and at ten times that, and prints the processor time and
# peak memory of both. It needs GNU time. The argument is a gc to use in place of the archive's.
set -euo pipefail
cd "$(dirname "$0")/.."

(($#)) || contrib/release.sh
gc=$(realpath "${1:-${CARGO_TARGET_DIR:-target}/dist/gc}")
city=$(mktemp -d)
trap 'rm -rf "$city"' EXIT
cd "$city"

# Prints a line so many times, with its number in place of each @ and the next number for each ^.
numbered() {
  awk -v count="$1" -v line="$2" 'BEGIN {
    for (n = 0; n < count; n++) { text = line; gsub(/@/, n, text); gsub(/\^/, n + 1, text); print text }
  }'
}

# Writes an input of this kind and size, and sets the command that reads it.
prepare() {
  local count=$2 agent='[[agent]]\nname = "a@"'
  command=(config check)
  echo 'workspace.start_command = "true"'
  case $1 in
    agents) numbered "$count" "$agent" ;;
    named-sessions) numbered 1 "$agent" && numbered "$count" '[[named_session]]\nname = "n@"\ntemplate = "a0"' ;;
    dependencies) numbered "$count" "$agent"'\ndepends_on = ["a^"]' && printf '[[agent]]\nname = "a%s"\n' "$count" ;;
    patches) numbered "$count" "$agent"'\n[[patches.agent]]\nname = "a@"\nnudge = "go"' ;;
    unknown-keys) numbered "$count" 'key@ = 1' ;;
    fragments)
      for ((n = 0; n < count; n++)); do printf '[[agent]]\nname = "a%s"\n' "$n" >"f$n.toml"; done
      echo 'include = [' && numbered "$count" '"f@.toml",' && echo ']'
      ;;
    rigs)
      mkdir pack && numbered 10 "$agent" >pack/pack.toml
      numbered "$count" '[[rigs]]\nname = "r@"\npath = "r@"\nincludes = ["pack"]'
      ;;
    template-lines)
      numbered "$count" '{{if .CityRoot}}line @{{end}}' >p.template.md
      numbered 1 "$agent"'\nprompt_template = "p.template.md"'
      ;;
    imported-items)
      numbered "$count" '{"id": "a-@", "title": "item @", "issue_type": "task", "needs": ["a-^"]}' >beads
      command=(import beads)
      ;;
    imported-sessions)
      numbered "$count" '{"id": "a-@", "issue_type": "session", "metadata": {"template": "a0", "alias": "s@"}}' >beads
      numbered 1 "$agent"
      command=(import beads)
      ;;
    message-kib)
      mapfile -t command < <(printf '%s\n' mail send human && numbered "$count" "$(printf '%01023d' 0)")
      ;;
  esac
}

measure() {
  find "$city" -mindepth 1 -delete
  prepare "$1" "$2" >city.toml
  env time -o cost -f '%U %S %M' "$gc" --city . "${command[@]}" >/dev/null 2>errors || { cat errors >&2; exit 1; }
  awk -v count="$2" '{ printf "%10d %7.2f s %6.0f MiB", count, $1 + $2, $3 / 1024 }' cost
}

for input in agents:3000 named-sessions:5000 dependencies:3000 patches:1000 unknown-keys:3000 \
  fragments:1000 rigs:100 template-lines:3000 imported-items:5000 imported-sessions:5000 message-kib:100; do
  printf '%-18s' "${input%:*}"
  measure "${input%:*}" "${input#*:}"
  measure "${input%:*}" "${input#*:}0"
  echo
done

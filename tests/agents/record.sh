#!/usr/bin/env bash
# Takes each agent through the situations that `gc` must know, and prints a tar archive of their
# screens and transcripts. `run.sh --record` runs it, in isolation.
set -euo pipefail
here=$(dirname "$(realpath "$0")") work=$TMPDIR
mkdir -p "$work"/{model,out/screens,out/transcripts}

coproc MODEL { exec python3 "$here/model.py" "$work/model"; }
read -r port <&"${MODEL[0]}"
mapfile -t variables < <("$here/home.sh" "$work/home" "http://127.0.0.1:$port")
export "${variables[@]?}"

term() { tmux -u -f /dev/null -S "$work/tmux" "$@"; }
trap 'term kill-server; kill "$MODEL_PID"' EXIT
shows() { term capture-pane -p -t "$agent" | grep -qE "$1"; }
# The pause lets the rest of the frame be drawn.
await() {
  for _ in {1..120}; do
    if shows "$1"; then sleep 1.5 && return; fi
    sleep 0.5
  done
  term capture-pane -p -t "$agent" >&2
  echo "$agent never showed $1" >&2 && exit 1
}
save() { term capture-pane -p -e -t "$agent" >"$work/out/screens/$agent-$1.txt"; }
press() { for key; do term send-keys -t "$agent" "$key" && sleep 1.5; done; }
paste() { printf %s "$1" | term load-buffer - \; paste-buffer -p -r -d -t "$agent" && sleep 1.5; }
say() { paste "$1" && press Enter; }
start() {
  agent=$1
  term kill-session -t "=$agent" 2>/dev/null || true
  git init -q "$work/$agent"
  term new-session -d -s "$agent" -x 200 -y 50 -c "$work/$agent" "${*:2}"
}

converse() {
  save fresh
  paste 'ponder 8' && save draft
  press Enter && save working
  paste 'half a thought' && save working-with-draft
  await 'I have pondered' && press C-u && save idle
  paste "$(seq -f 'line %g' 40)" && save long-paste && press Enter && await Noted
  paste $'1. Yes\n2. No' && save list-as-draft && press Enter
  say $'Proceed? (esc to interrupt)\n❯ 1. Yes\n  2. No\nesc to cancel' && sleep 2 && save lookalike
}

suffer() {
  echo unauthorized >"$work/model/fault"
  say 'first try' && await "$1" && save unauthorized
  echo limit >"$work/model/fault"
  say 'second try' && await "$2" && save limit
  rm "$work/model/fault"
}

colours='"question":"Which colour?","header":"Colour"'
colours+=',"options":[{"label":"Red","description":"Warm"},{"label":"Blue","description":"Cold"}]'

start claude claude
await 'Trust this' && save trust && press Down Enter
await 'API key' && save key && press Up Enter
await 'auto mode your' && save offer && press Down Enter
await 'for shortcuts' && converse
paste /help && save command && press C-u
say 'run: touch ../outside' && await 'want to proceed' && save permission && press Enter && await 'It printed'
say "call: AskUserQuestion {\"questions\":[{$colours,\"multiSelect\":false}]}"
await 'to navigate' && save question && press Escape
suffer 401 429
cp "$HOME"/.claude/projects/*/*.jsonl "$work/claude.jsonl"
start claude claude --dangerously-skip-permissions
await 'Yes, I accept' && save mode

start codex codex --no-daemon --sandbox workspace-write --ask-for-approval on-request
await 'Trust this' && save trust && press Enter
await 'Ask Codex' && converse
say 'call: exec_command {"cmd":"touch ../outside","sandbox_permissions":"require_escalated","justification":"May I?"}'
await 'Yes, proceed' && save permission && press Enter && await 'It printed'
suffer 'unexpected status 401' 'usage limit'
cp "$HOME"/.codex/sessions/*/*/*/*.jsonl "$work/codex.jsonl"

start gemini gemini
await 'Do you trust' && save trust
start gemini GEMINI_CLI_TRUST_WORKSPACE=true gemini
await 'Type your message' && converse
say 'run: touch ../outside' && await 'Allow once' && save permission && press Enter && await 'It printed'
say "call: ask_user {\"questions\":[{$colours,\"type\":\"choice\"}]}"
await 'Answer Questions' && save question && press Escape
suffer 'API Error' 'Rate limit'
cp "$(grep -l ponder "$HOME"/.gemini/tmp/*/chats/*.jsonl)" "$work/gemini.jsonl"

start opencode opencode
await 'Ask anything' && converse
say "run: touch $work/outside" && await 'Allow once' && save permission
press Right && save permission-moved && press Left Enter && await 'It printed'
say "call: question {\"questions\":[{$colours}]}"
await 'enter submit' && save question && press Escape
suffer 'fault: unauthorized' 'retrying in'

python3 "$here/excerpt.py" "$work" "$HOME/.local/share/opencode/opencode.db" "$work/out/transcripts"
tar -c -C "$work/out" .

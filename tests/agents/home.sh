#!/usr/bin/env bash
# Makes DIRECTORY a home that has trusted nothing, in which every agent talks to the model at URL.
# Prints the variables to run them with, one on each line.
#
# usage: home.sh DIRECTORY URL
set -euo pipefail
home=$1 url=$2
mkdir -p "$home"/{.claude,.codex,.gemini,.config/opencode,tmp}

# Onboarding, and the "auto" permission mode, need the real service.
echo '{"hasCompletedOnboarding": true}' >"$home/.claude.json"
echo '{"permissions": {"defaultMode": "default"}}' >"$home/.claude/settings.json"

cat >"$home/.codex/config.toml" <<END
model = "gpt-5.2"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
sandbox_workspace_write.exclude_slash_tmp = true

[model_providers.scripted]
name = "scripted"
base_url = "$url/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
END

# In a terminal of its own, a quick command's output is now and then lost on a busy machine.
cat >"$home/.gemini/settings.json" <<END
{
  "tools": {"shell": {"enableInteractiveShell": false}},
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}
}
END

cat >"$home/.config/opencode/opencode.json" <<END
{
  "model": "anthropic/claude-sonnet-4-5",
  "provider": {"anthropic": {"options": {"baseURL": "$url/v1"}}}
}
END

printf '[user]\nname = Agent\nemail = agent@example.com\n' >"$home/.gitconfig"

cat <<END
HOME=$home
TMPDIR=$home/tmp
LANG=C.UTF-8
SHELL=/bin/bash
ANTHROPIC_BASE_URL=$url
ANTHROPIC_API_KEY=sk-ant-dummy-key-for-tests-0000000000
CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
DISABLE_TELEMETRY=1
DISABLE_AUTOUPDATER=1
SCRIPTED_KEY=dummy
GOOGLE_GEMINI_BASE_URL=$url
GEMINI_API_KEY=dummy
OPENCODE_DISABLE_AUTOUPDATE=1
OPENCODE_DISABLE_MODELS_FETCH=1
OPENCODE_DISABLE_DEFAULT_PLUGINS=1
OPENCODE_DISABLE_LSP_DOWNLOAD=1
END

#!/bin/sh
# Alertmanager does not read variables, and a webhook's address is a secret that belongs in .env.
set -eu
config=$(mktemp)
awk '
  /^    # webhook_configs: PAGER_WEBHOOK_URL/ && ENVIRON["PAGER_WEBHOOK_URL"] != "" {
    print "    webhook_configs:\n      - url: |-\n          " ENVIRON["PAGER_WEBHOOK_URL"]
    next
  }
  { print }
' "$(dirname "$0")/alertmanager.yml" >"$config"
exec alertmanager --config.file="$config" "$@"

# Receives alerts only when moodwatch.toml says pager = "alertmanager".
route:
  receiver: moodwatch
  # A further rise is a group of its own, so a pager that merges by group still pages again.
  group_by: [alertname, subject, incident, rise, version]
  group_wait: 10s
  group_interval: 1m
  repeat_interval: 12h

receivers:
  - name: moodwatch
    # Add slack_configs, pagerduty_configs or email_configs here. start.sh fills in the next line from .env.
    # webhook_configs: PAGER_WEBHOOK_URL

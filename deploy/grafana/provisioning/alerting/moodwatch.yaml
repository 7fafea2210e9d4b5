# Made from moodwatch's alert definitions. Each alert has an entry in runbook.md.
apiVersion: 1
contactPoints:
- name: moodwatch
  receivers:
  - uid: moodwatch-webhook
    type: webhook
    settings:
      url: $PAGER_WEBHOOK_URL
groups:
- name: moodwatch
  folder: moodwatch
  interval: 30s
  rules:
  - uid: MoodwatchIncident
    title: MoodwatchIncident
    condition: B
    data:
    - refId: A
      datasourceUid: moodwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (max by (subject, incident, rise) (moodwatch_incident_paging)
          * on (subject, incident) group_left ()
          max by (subject, incident) (moodwatch_incident_negative_ratio))
          or (-max by (subject, incident, rise) (ALERTS{alertname="MoodwatchIncident", alertstate="firing"}) unless on () moodwatch_dead_letters_total)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: math
        expression: is_number($A) || is_nan($A) || is_inf($A)
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      severity: critical
    annotations:
      summary: People have turned against {{ $labels.subject | reReplaceAll "[<>@]" "_" }}.
      description: '{{ if ge $values.A.Value 0.0 }}Since the incident began, {{ $values.A.Value | humanizePercentage }} of mentions are negative.{{ else }}moodwatch is not answering; this was firing when it last did.{{ end }}'
      link: http://127.0.0.1:8400/incidents/{{ $labels.incident | urlquery }}
      first_action: Open the incident and read its versions, rising phrases and examples.
      runbook: runbook.md#moodwatchincident
    notification_settings:
      receiver: moodwatch
      group_by:
      - grafana_folder
      - alertname
      - subject
      - incident
      - rise
      - version
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 12h
  - uid: MoodwatchReleaseWorse
    title: MoodwatchReleaseWorse
    condition: B
    data:
    - refId: A
      datasourceUid: moodwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (max by (subject, version) (moodwatch_release_worse) == 1)
          or (-max by (subject, version) (ALERTS{alertname="MoodwatchReleaseWorse", alertstate="firing"}) unless on () moodwatch_dead_letters_total)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: math
        expression: is_number($A) || is_nan($A) || is_inf($A)
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      severity: warning
    annotations:
      summary: Version {{ $labels.version | reReplaceAll "[<>@]" "_" }} of {{ $labels.subject | reReplaceAll "[<>@]" "_" }} is received worse than the one before.
      link: http://127.0.0.1:8400/releases?subject={{ $labels.subject | urlquery }}&version={{ $labels.version | urlquery }}
      first_action: Pause the rollout, then run `moodwatch release SUBJECT VERSION` for the interval and the rising phrases.
      runbook: runbook.md#moodwatchreleaseworse
    notification_settings:
      receiver: moodwatch
      group_by:
      - grafana_folder
      - alertname
      - subject
      - incident
      - rise
      - version
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 12h
  - uid: MoodwatchSourceFailing
    title: MoodwatchSourceFailing
    condition: B
    data:
    - refId: A
      datasourceUid: moodwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (max by (feed, subject, source) (moodwatch_source_consecutive_failures) >= 3
          or max by (feed, subject, source) (moodwatch_source_consecutive_failures) > 0
          and max by (feed, subject, source) (moodwatch_source_stale_timestamp_seconds) < time())
          or (-max by (feed, subject, source) (ALERTS{alertname="MoodwatchSourceFailing", alertstate="firing"}) unless on () moodwatch_dead_letters_total)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: math
        expression: is_number($A) || is_nan($A) || is_inf($A)
    for: 5m
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      severity: warning
    annotations:
      summary: The source {{ $labels.feed | reReplaceAll "[<>@]" "_" }} keeps failing, so mentions of {{ $labels.subject | reReplaceAll "[<>@]" "_" }} are being missed.
      first_action: Run `moodwatch check`, which tries the source and says what to fix.
      runbook: runbook.md#moodwatchsourcefailing
    notification_settings:
      receiver: moodwatch
      group_by:
      - grafana_folder
      - alertname
      - subject
      - incident
      - rise
      - version
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 12h
  - uid: MoodwatchSourceStale
    title: MoodwatchSourceStale
    condition: B
    data:
    - refId: A
      datasourceUid: moodwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (max by (feed, subject, source) (moodwatch_source_stale_timestamp_seconds) < time()
          unless max by (feed, subject, source) (moodwatch_source_consecutive_failures) > 0)
          or (-max by (feed, subject, source) (ALERTS{alertname="MoodwatchSourceStale", alertstate="firing"}) unless on () moodwatch_dead_letters_total)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: math
        expression: is_number($A) || is_nan($A) || is_inf($A)
    for: 5m
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      severity: warning
    annotations:
      summary: Nothing is polling the source {{ $labels.feed | reReplaceAll "[<>@]" "_" }}, so mentions of {{ $labels.subject | reReplaceAll "[<>@]" "_" }} are being missed.
      first_action: Run `docker compose ps ingest` and `docker compose logs ingest`.
      runbook: runbook.md#moodwatchsourcestale
    notification_settings:
      receiver: moodwatch
      group_by:
      - grafana_folder
      - alertname
      - subject
      - incident
      - rise
      - version
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 12h
  - uid: MoodwatchBudgetNearlySpent
    title: MoodwatchBudgetNearlySpent
    condition: B
    data:
    - refId: A
      datasourceUid: moodwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (max by (feed, subject, source) (moodwatch_source_spent_dollars)
          / max by (feed, subject, source) (moodwatch_source_budget_dollars) >= 0.9)
          or (-max by (feed, subject, source) (ALERTS{alertname="MoodwatchBudgetNearlySpent", alertstate="firing"}) unless on () moodwatch_dead_letters_total)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: math
        expression: is_number($A) || is_nan($A) || is_inf($A)
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      severity: warning
    annotations:
      summary: The source {{ $labels.feed | reReplaceAll "[<>@]" "_" }} is near its monthly cap, where it stops.
      description: '{{ if ge $values.A.Value 0.0 }}It has spent {{ $values.A.Value | humanizePercentage }} of its budget.{{ else }}moodwatch is not answering; this was firing when it last did.{{ end }}'
      first_action: Raise the source's `monthly_budget_dollars` or narrow its query, then restart `ingest`.
      runbook: runbook.md#moodwatchbudgetnearlyspent
    notification_settings:
      receiver: moodwatch
      group_by:
      - grafana_folder
      - alertname
      - subject
      - incident
      - rise
      - version
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 12h
  - uid: MoodwatchConsumerLag
    title: MoodwatchConsumerLag
    condition: B
    data:
    - refId: A
      datasourceUid: moodwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max(moodwatch_worker_lag_seconds) > 300
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: math
        expression: is_number($A) || is_nan($A) || is_inf($A)
    for: 10m
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      severity: warning
    annotations:
      summary: Workers are behind Kafka, so incidents will be found late.
      description: '{{ if ge $values.A.Value 0.0 }}The delay is {{ $values.A.Value | humanizeDuration }}.{{ else }}moodwatch is not answering; this was firing when it last did.{{ end }}'
      first_action: Look at "Records waiting" on the pipeline dashboard. If it is falling, a backlog is draining and nothing is needed.
      runbook: runbook.md#moodwatchconsumerlag
    notification_settings:
      receiver: moodwatch
      group_by:
      - grafana_folder
      - alertname
      - subject
      - incident
      - rise
      - version
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 12h
  - uid: MoodwatchRecordsExpired
    title: MoodwatchRecordsExpired
    condition: B
    data:
    - refId: A
      datasourceUid: moodwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: time() - (max(max_over_time(moodwatch_worker_last_expiry_timestamp_seconds[1h])) > 0) < 3600
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: math
        expression: is_number($A) || is_nan($A) || is_inf($A)
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      severity: critical
    annotations:
      summary: Kafka deleted records before a worker read them.
      first_action: Search `docker compose logs worker` for "expired" to see how many records of which partitions.
      runbook: runbook.md#moodwatchrecordsexpired
    notification_settings:
      receiver: moodwatch
      group_by:
      - grafana_folder
      - alertname
      - subject
      - incident
      - rise
      - version
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 12h
  - uid: MoodwatchDeadLetters
    title: MoodwatchDeadLetters
    condition: B
    data:
    - refId: A
      datasourceUid: moodwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (max(moodwatch_dead_letters_total) - min(min_over_time(moodwatch_dead_letters_total[1h])) > 0)
          or (-max by () (ALERTS{alertname="MoodwatchDeadLetters", alertstate="firing"}) unless on () moodwatch_dead_letters_total)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: math
        expression: is_number($A) || is_nan($A) || is_inf($A)
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      severity: warning
    annotations:
      summary: Some input could not be read and was set aside.
      description: '{{ if ge $values.A.Value 0.0 }}Dead letters in the last hour: {{ $values.A.Value | humanize }}.{{ else }}moodwatch is not answering; this was firing when it last did.{{ end }}'
      first_action: Run `moodwatch dead-letters` for each one's origin and reason.
      runbook: runbook.md#moodwatchdeadletters
    notification_settings:
      receiver: moodwatch
      group_by:
      - grafana_folder
      - alertname
      - subject
      - incident
      - rise
      - version
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 12h
  - uid: MoodwatchDeadLetterFlood
    title: MoodwatchDeadLetterFlood
    condition: B
    data:
    - refId: A
      datasourceUid: moodwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (max(moodwatch_dead_letters_total) - min(min_over_time(moodwatch_dead_letters_total[15m])) >= 100
          > 0.1 * (sum(
            max by (subject, source, sentiment) (max_over_time(moodwatch_mentions_total[15m]))
            - min by (subject, source, sentiment) (min_over_time(moodwatch_mentions_total[15m]))
          ) or vector(0)))
          or (-max by () (ALERTS{alertname="MoodwatchDeadLetterFlood", alertstate="firing"}) unless on () moodwatch_dead_letters_total)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: math
        expression: is_number($A) || is_nan($A) || is_inf($A)
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      severity: critical
    annotations:
      summary: Much of the input is being set aside, so incidents can be missed.
      description: '{{ if ge $values.A.Value 0.0 }}Dead letters in the last 15 minutes: {{ $values.A.Value | humanize }}.{{ else }}moodwatch is not answering; this was firing when it last did.{{ end }}'
      first_action: 'Run `moodwatch dead-letters | tail`: the latest origins and reasons name the producer and the fault.'
      runbook: runbook.md#moodwatchdeadletterflood
    notification_settings:
      receiver: moodwatch
      group_by:
      - grafana_folder
      - alertname
      - subject
      - incident
      - rise
      - version
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 12h
  - uid: MoodwatchGpuUnused
    title: MoodwatchGpuUnused
    condition: B
    data:
    - refId: A
      datasourceUid: moodwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          max by (instance) (moodwatch_worker_gpu_present) == 1
          and max by (instance) (moodwatch_worker_model_info{provider!="CUDAExecutionProvider"})
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: math
        expression: is_number($A) || is_nan($A) || is_inf($A)
    for: 15m
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      severity: warning
    annotations:
      summary: The worker at {{ $labels.instance | reReplaceAll "[<>@]" "_" }} has an NVIDIA device but scores on the CPU.
      first_action: Run `moodwatch check --device cuda` where the worker runs, to see what CUDA lacks.
      runbook: runbook.md#moodwatchgpuunused
    notification_settings:
      receiver: moodwatch
      group_by:
      - grafana_folder
      - alertname
      - subject
      - incident
      - rise
      - version
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 12h
  - uid: MoodwatchModelDrift
    title: MoodwatchModelDrift
    condition: B
    data:
    - refId: A
      datasourceUid: moodwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (max by (subject, source) (moodwatch_window_star_agreement_ratio{window="7d"}) < 0.75
          and max by (subject, source) (moodwatch_window_rated_mentions{window="7d"}) >= 100
          or max by (subject, source) (moodwatch_window_star_agreement_ratio{window="7d"})
          < max by (subject, source) (moodwatch_window_star_agreement_ratio{window="30d"}) - 0.04
          and max by (subject, source) (moodwatch_window_rated_mentions{window="7d"}) >= 500)
          or (-max by (subject, source) (ALERTS{alertname="MoodwatchModelDrift", alertstate="firing"}) unless on () moodwatch_dead_letters_total)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: math
        expression: is_number($A) || is_nan($A) || is_inf($A)
    for: 60m
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      severity: warning
    annotations:
      summary: The model and the stars of {{ $labels.subject | reReplaceAll "[<>@]" "_" }} on {{ $labels.source | reReplaceAll "[<>@]" "_" }} have drifted apart.
      description: '{{ if ge $values.A.Value 0.0 }}They agreed on {{ $values.A.Value | humanizePercentage }} of the last 7 days'' reviews.{{ else }}moodwatch is not answering; this was firing when it last did.{{ end }}'
      first_action: 'Read where they differ: `moodwatch mentions --since 7d --rating 1 --sentiment positive`, and the reverse.'
      runbook: runbook.md#moodwatchmodeldrift
    notification_settings:
      receiver: moodwatch
      group_by:
      - grafana_folder
      - alertname
      - subject
      - incident
      - rise
      - version
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 12h
  - uid: MoodwatchRetrainFailed
    title: MoodwatchRetrainFailed
    condition: B
    data:
    - refId: A
      datasourceUid: moodwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (max(moodwatch_retrain_last_outcome{outcome="failed"}) == 1)
          or (-max by () (ALERTS{alertname="MoodwatchRetrainFailed", alertstate="firing"}) unless on () moodwatch_dead_letters_total)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: math
        expression: is_number($A) || is_nan($A) || is_inf($A)
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      severity: warning
    annotations:
      summary: The last retraining failed.
      first_action: Read the job's log, or run `docker compose run --rm --build retrain` to see the error.
      runbook: runbook.md#moodwatchretrainfailed
    notification_settings:
      receiver: moodwatch
      group_by:
      - grafana_folder
      - alertname
      - subject
      - incident
      - rise
      - version
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 12h
  - uid: MoodwatchModelRefused
    title: MoodwatchModelRefused
    condition: B
    data:
    - refId: A
      datasourceUid: moodwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max by (instance) (moodwatch_worker_model_refused) == 1
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: math
        expression: is_number($A) || is_nan($A) || is_inf($A)
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      severity: warning
    annotations:
      summary: The worker at {{ $labels.instance | reReplaceAll "[<>@]" "_" }} cannot load the promoted model.
      first_action: Run `moodwatch check` where the worker runs, for the reason.
      runbook: runbook.md#moodwatchmodelrefused
    notification_settings:
      receiver: moodwatch
      group_by:
      - grafana_folder
      - alertname
      - subject
      - incident
      - rise
      - version
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 12h
  - uid: MoodwatchDetectorStalled
    title: MoodwatchDetectorStalled
    condition: B
    data:
    - refId: A
      datasourceUid: moodwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (time() - max(moodwatch_detector_last_run_timestamp_seconds) > 600)
          or (-max by () (ALERTS{alertname="MoodwatchDetectorStalled", alertstate="firing"}) unless on () moodwatch_dead_letters_total)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: math
        expression: is_number($A) || is_nan($A) || is_inf($A)
    for: 5m
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      severity: critical
    annotations:
      summary: The detector has stopped, so no incident can open.
      first_action: Read `docker compose logs serve` for the error, and check that the store's disk has room.
      runbook: runbook.md#moodwatchdetectorstalled
    notification_settings:
      receiver: moodwatch
      group_by:
      - grafana_folder
      - alertname
      - subject
      - incident
      - rise
      - version
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 12h
  - uid: MoodwatchNotificationsStuck
    title: MoodwatchNotificationsStuck
    condition: B
    data:
    - refId: A
      datasourceUid: moodwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (max(moodwatch_notifications_pending) > 0)
          or (-max by () (ALERTS{alertname="MoodwatchNotificationsStuck", alertstate="firing"}) unless on () moodwatch_dead_letters_total)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: math
        expression: is_number($A) || is_nan($A) || is_inf($A)
    for: 15m
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      severity: warning
    annotations:
      summary: moodwatch cannot deliver its own notifications.
      first_action: Run `moodwatch incidents`, because nobody may have heard of the latest one.
      runbook: runbook.md#moodwatchnotificationsstuck
    notification_settings:
      receiver: moodwatch
      group_by:
      - grafana_folder
      - alertname
      - subject
      - incident
      - rise
      - version
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 12h
  - uid: MoodwatchDown
    title: MoodwatchDown
    condition: B
    data:
    - refId: A
      datasourceUid: moodwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: absent(moodwatch_dead_letters_total)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: math
        expression: is_number($A) || is_nan($A) || is_inf($A)
    for: 3m
    noDataState: OK
    execErrState: Error
    isPaused: false
    labels:
      severity: critical
    annotations:
      summary: moodwatch is not answering, so nobody is watching sentiment.
      first_action: Run `docker compose ps` and `docker compose logs serve`.
      runbook: runbook.md#moodwatchdown
    notification_settings:
      receiver: moodwatch
      group_by:
      - grafana_folder
      - alertname
      - subject
      - incident
      - rise
      - version
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 12h
  - uid: MoodwatchNoWorker
    title: MoodwatchNoWorker
    condition: B
    data:
    - refId: A
      datasourceUid: moodwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: absent(moodwatch_worker_model_info) and on () moodwatch_dead_letters_total
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: math
        expression: is_number($A) || is_nan($A) || is_inf($A)
    for: 5m
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      severity: critical
    annotations:
      summary: No moodwatch worker is running, so new mentions are not being scored.
      first_action: 'Read `docker compose logs worker`: a worker exits when it cannot load the model, use a required GPU or open the store.'
      runbook: runbook.md#moodwatchnoworker
    notification_settings:
      receiver: moodwatch
      group_by:
      - grafana_folder
      - alertname
      - subject
      - incident
      - rise
      - version
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 12h
  - uid: MoodwatchProcessDown
    title: MoodwatchProcessDown
    condition: B
    data:
    - refId: A
      datasourceUid: moodwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max by (job, instance) (up{job=~"moodwatch.*"}) == 0 and on () moodwatch_dead_letters_total
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: math
        expression: is_number($A) || is_nan($A) || is_inf($A)
    for: 5m
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      severity: warning
    annotations:
      summary: The {{ $labels.job | reReplaceAll "[<>@]" "_" }} process at {{ $labels.instance | reReplaceAll "[<>@]" "_" }} is not answering.
      first_action: Read the log of the role that `job` names, for example `docker compose logs ingest`.
      runbook: runbook.md#moodwatchprocessdown
    notification_settings:
      receiver: moodwatch
      group_by:
      - grafana_folder
      - alertname
      - subject
      - incident
      - rise
      - version
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 12h

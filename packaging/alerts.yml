# Prometheus rules for Freshet, scraped as the job `freshet`. docs/operations.md says what to do.
groups:
  - name: freshet
    rules:
      - alert: FreshetDown
        expr: up{job="freshet"} == 0
        for: 1m
        labels: {severity: page}
      - alert: FreshetStalled
        expr: freshet_pipeline_healthy == 0
        for: 1m
        labels: {severity: page}
      - alert: FreshetNoLeader
        expr: min by (job, sink) (freshet_pipeline_state{state="standby"}) == 1
        for: 1m
        labels: {severity: page}
      - alert: FreshetBehind
        expr: freshet_pipeline_lag_seconds > 30
        for: 5m
        labels: {severity: page}
      - alert: FreshetRetainsLog
        expr: freshet_pipeline_retained_log_bytes > 5e9
        for: 5m
        labels: {severity: page}
      - alert: FreshetWritesWait
        expr: freshet_write_behind_stalled == 1 or freshet_write_behind_depth > 500000
        for: 1m
        labels: {severity: page}
      - alert: FreshetRejected
        expr: freshet_write_behind_rejected > 0 or freshet_pipeline_rejected > 0
        labels: {severity: ticket}
      - alert: FreshetGap
        expr: increase(freshet_pipeline_gaps_total[15m]) > 0
        labels: {severity: ticket}
      - alert: FreshetDrift
        expr: freshet_verify_drift > 0
        labels: {severity: ticket}
      - alert: FreshetPaused
        expr: freshet_pipeline_state{state="paused"} == 1
        for: 1h
        labels: {severity: ticket}

# Prometheus alert rules for the metrics that sharediod writes to MetricsFile, and for those of
# sharedioctld.
groups:
  - name: sharedio
    rules:
      - alert: SharedioPortDown
        expr: >-
          sharedio_port_active == 0 and sharedio_port_used == 1
          unless on (instance) sharedio_reset_planned == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has lost its link on {{ $labels.device }}"

      - alert: SharedioLinkUnfit
        expr: sharedio_link_unfit == 1
        labels: {severity: warning}
        annotations:
          summary: "The link of {{ $labels.instance }} flaps or errs; run sharedio doctor"

      - alert: SharedioDrainsWithheld
        expr: sum(sharedio_drain_withheld) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} unfit nodes take jobs, since HealthDrainPercent is reached"

      - alert: SharedioLinkDegraded
        expr: sharedio_port_rate_bytes_per_second < sharedio_port_best_rate_bytes_per_second
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} of {{ $labels.instance }} has lost width or speed"

      - alert: SharedioCounterSaturated
        expr: sharedio_port_errors_saturated == 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.counter }} on {{ $labels.instance }} is stuck, and hides new errors"

      # Keep this in step with HotTemperature.
      - alert: SharedioAdapterHot
        expr: sharedio_port_temperature_celsius >= 80
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} of {{ $labels.instance }} is at {{ $value }} C"

      # Every node sees the same subnet managers, so these three are one alert each.
      - alert: SharedioManagerSilent
        expr: avg(sharedio_manager_answers) < 0.5
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The master subnet manager does not answer

      - alert: SharedioManagerFailover
        expr: max(increase(sharedio_manager_failovers_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The subnet manager has failed over

      - alert: SharedioTooManyManagers
        expr: max(sharedio_managers) > 2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} subnet managers run"

      - alert: SharedioPartnerSilent
        expr: sharedio_silent_partners > 0 and sharedio_reset_planned == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the other daemon of its tray"

      - alert: SharedioMetricsStale
        expr: time() - sharedio_sample_timestamp_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: "sharediod on {{ $labels.instance }} has stopped, or hangs in the driver"

  # Each of these is one alert for the fleet, since one cause can touch every tray.
  - name: sharedioctld
    rules:
      - alert: SharedioUnprotected
        expr: count(sharedio_protected == 0) > 0
        labels: {severity: critical}
        annotations:
          summary: "A reboot can kill jobs on {{ $value }} trays; run sharedio status --problems"

      - alert: SharedioClaimNeedsHelp
        expr: count by (code) (sharedio_problem{code=~"failed|stuck"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} trays are {{ $labels.code }}; run sharedio status --problems"

      - alert: SharedioNotRecording
        expr: count by (code) (sharedio_problem{code=~"store|not-reporting|config"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "sharedioctld has a problem of the kind {{ $labels.code }}"

      # The scrape job must have this name.
      - alert: SharedioNotWatched
        expr: up{job="sharedioctld"} == 0 or time() - sharedio_watch_timestamp_seconds > 900
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: sharedioctld does not run, or cannot read Slurm

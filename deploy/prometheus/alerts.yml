# Each alert has an entry in docs/alerts.md.
# Aggregations use `without`, so that labels from path captures and from targets stay.
groups:
  - name: rankwatch-findings
    rules:
      # Findings of the last 36 hours: a nightly result pages without gaps, and an old one stops.
      # A target's own `node` label turns ours into `exported_node`.
      # The last part bridges a restart or a failed scrape, which would resolve and page again.
      - record: subject:rankwatch_finding:recent
        expr: |
          (
            rankwatch_finding == 1
            and ignoring (
              kind, tool, collective, ranks, nodes, datatype, op, placement, off_cache, mode, groups, buffer,
              gpu_model, config, rank, window, node, exported_node, gpu
            ) rankwatch_result_timestamp_seconds > time() - 36 * 3600
            unless rankwatch_finding_timestamp_seconds <= time() - 36 * 3600
          )
          or (
            subject:rankwatch_finding:recent
            and on (job, instance) (up == 0 and max_over_time(up[10m]) == 1)
          )

      # A file's curves share one alert. `tool` is absent for training results, and picks the dashboard.
      - alert: RankwatchWrongValues
        expr: |
          count without (
            collective, ranks, nodes, datatype, op, placement, off_cache, mode, groups, buffer, gpu_model, config, rank
          ) (subject:rankwatch_finding:recent{kind="wrong_values"})
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A run computed wrong values.
          description: >-
            Wrong values in a run of
            {{ $labels.experiment }}{{ with $labels.file }}/{{ . }}{{ end }}{{ with $labels.peer }} on {{ . }}{{ end }}.
          runbook: docs/alerts.md#rankwatchwrongvalues
          dashboard: /d/rankwatch-{{ if $labels.tool }}collectives{{ else }}ranks{{ end }}?var-experiment={{ $labels.experiment | urlquery }}

      - alert: RankwatchFailedRun
        expr: |
          count without (
            collective, ranks, nodes, datatype, op, placement, off_cache, mode, groups, buffer, gpu_model, config, rank
          ) (subject:rankwatch_finding:recent{kind="failed_run"})
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A run failed.
          description: >-
            The latest run failed in
            {{ $labels.experiment }}{{ with $labels.file }}/{{ . }}{{ end }}{{ with $labels.peer }} on {{ . }}{{ end }}.
          runbook: docs/alerts.md#rankwatchfailedrun
          dashboard: /d/rankwatch-overview?var-experiment={{ $labels.experiment | urlquery }}

      - alert: RankwatchStalled
        expr: count without (config, rank) (subject:rankwatch_finding:recent{kind="stalled"})
        for: 1m
        # The finding can lapse for six minutes of each hour while the job is still stalled.
        keep_firing_for: 7m
        labels:
          severity: critical
        annotations:
          summary: A training job has stopped making progress.
          description: >-
            No new progress lines in
            {{ $labels.experiment }}{{ with $labels.file }}/{{ . }}{{ end }}{{ with $labels.peer }} on {{ . }}{{ end }}.
          runbook: docs/alerts.md#rankwatchstalled
          dashboard: /d/rankwatch-ranks?var-experiment={{ $labels.experiment | urlquery }}

      - alert: RankwatchRegression
        expr: |
          count without (
            collective, ranks, nodes, datatype, op, placement, off_cache, mode, groups, buffer, gpu_model, config, rank
          ) (subject:rankwatch_finding:recent{kind="regression"})
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A result is slower than its baseline.
          description: >-
            Slower than the baseline: {{ $value }} curve(s), layout(s) or job(s) of
            {{ $labels.experiment }}{{ with $labels.file }}/{{ . }}{{ end }}{{ with $labels.peer }} on {{ . }}{{ end }}.
          runbook: docs/alerts.md#rankwatchregression
          dashboard: /d/rankwatch-{{ if $labels.tool }}collectives{{ else }}ranks{{ end }}?var-experiment={{ $labels.experiment | urlquery }}

      - alert: RankwatchSlowPeer
        expr: |
          count without (
            collective, ranks, nodes, datatype, op, placement, off_cache, mode, groups, buffer, gpu_model, config, rank
          ) (subject:rankwatch_finding:recent{kind="slow_peer"})
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A node or pair is slower than its peers.
          description: >-
            {{ $labels.peer }} is slower than its peers in {{ $value }} result(s) of
            {{ $labels.experiment }}{{ with $labels.file }}/{{ . }}{{ end }}.
          runbook: docs/alerts.md#rankwatchslowpeer
          dashboard: /d/rankwatch-{{ if $labels.tool }}collectives{{ else }}ranks{{ end }}?var-experiment={{ $labels.experiment | urlquery }}

      - alert: RankwatchStraggler
        expr: count without (config) (subject:rankwatch_finding:recent{kind="straggler"})
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: One rank holds a job back.
          description: >-
            Other ranks wait for rank {{ $labels.rank }} in {{ $value }} layout(s) of
            {{ $labels.experiment }}{{ with $labels.file }}/{{ . }}{{ end }}{{ with $labels.peer }} on {{ . }}{{ end }}.
          runbook: docs/alerts.md#rankwatchstraggler
          dashboard: /d/rankwatch-ranks?var-experiment={{ $labels.experiment | urlquery }}

      # One alert for each window. `file` goes too, since every node writes its own.
      - alert: RankwatchDropout
        expr: |
          count without (node, exported_node) (
            group without (file, rank, gpu) (subject:rankwatch_finding:recent{kind="dropout"})
          )
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A collector dropped out during a telemetry window.
          description: Window {{ $labels.window }} of {{ $labels.experiment }} lacks samples from {{ $value }} node(s).
          runbook: docs/alerts.md#rankwatchdropout
          dashboard: /d/rankwatch-windows?var-experiment={{ $labels.experiment | urlquery }}

      - alert: RankwatchShortWindow
        expr: |
          count without (node, exported_node) (
            group without (file, rank, gpu) (subject:rankwatch_finding:recent{kind="short_window"})
          )
        for: 1m
        labels:
          severity: info
        annotations:
          summary: A telemetry window is too short to trust.
          description: Window {{ $labels.window }} of {{ $labels.experiment }} has too few samples on {{ $value }} node(s).
          runbook: docs/alerts.md#rankwatchshortwindow
          dashboard: /d/rankwatch-windows?var-experiment={{ $labels.experiment | urlquery }}

      # A node without a time daemon shows in every window, and a fleet shares its setup.
      - alert: RankwatchClockMissing
        expr: |
          count without (node, exported_node) (
            group without (file, window, rank, gpu) (subject:rankwatch_finding:recent{kind="clock_missing"})
          )
        for: 1m
        labels:
          severity: info
        annotations:
          summary: Telemetry windows lack evidence about the clock.
          description: Windows of {{ $labels.experiment }} have no clock evidence from {{ $value }} node(s).
          runbook: docs/alerts.md#rankwatchclockmissing
          dashboard: /d/rankwatch-windows?var-experiment={{ $labels.experiment | urlquery }}

  - name: rankwatch-health
    interval: 1m
    rules:
      # `up` of the targets known to be rankwatch. A target that is down has no build info, so the
      # rule renews its own last result, for as long as the target is configured.
      - record: instance:rankwatch_up:known
        expr: |
          up{job="rankwatch"}
          or (up and on (job, instance) rankwatch_build_info)
          or (up == 0 and on (job, instance) last_over_time(instance:rankwatch_up:known[6h]))

      - alert: RankwatchDown
        expr: instance:rankwatch_up:known == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A rankwatch exporter cannot be scraped.
          description: Scrapes of {{ $labels.instance }} in job {{ $labels.job }} fail.
          runbook: docs/alerts.md#rankwatchdown
          dashboard: /d/rankwatch-nodes

      # The last heartbeat of each exporter that only pushes. A retired one looks like a dead one,
      # so it is forgotten after three days.
      - record: instance:rankwatch_heartbeat_timestamp_seconds:last
        expr: |
          (
            rankwatch_heartbeat_timestamp_seconds
            or last_over_time(instance:rankwatch_heartbeat_timestamp_seconds:last[6h]) > time() - 3 * 86400
          )
          unless on (job, instance) up

      - alert: RankwatchSilent
        expr: time() - instance:rankwatch_heartbeat_timestamp_seconds:last > 300
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: A rankwatch exporter has stopped pushing.
          description: Nothing has come from {{ $labels.instance }} for {{ $value | humanizeDuration }}.
          runbook: docs/alerts.md#rankwatchsilent
          dashboard: /d/rankwatch-nodes

      # One alert for each node and sensor: a driver takes all its devices with it.
      - alert: RankwatchSensorDown
        expr: count without (device, port, link) (rankwatch_sensor_up == 0)
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: A sensor hangs, fails or is gone.
          description: >-
            Sensor {{ $labels.sensor }} on {{ $labels.node }} cannot read {{ $value }} device(s).
          runbook: docs/alerts.md#rankwatchsensordown
          dashboard: /d/rankwatch-nodes?var-node={{ $labels.node | urlquery }}

      # `for` outlasts the range, so the dip after a start or an outage does not fire.
      - alert: RankwatchSensorSlow
        expr: |
          min without (device, port, link) (
            rate(rankwatch_sensor_samples_total[5m]) < 9
            and rankwatch_sensor_up
            unless max_over_time(rankwatch_sensor_up[2m]) == 0
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A sensor samples below its rate.
          description: >-
            Sensor {{ $labels.sensor }} on {{ $labels.node }} samples at
            {{ $value | printf "%.1f" }} Hz instead of 10.
          runbook: docs/alerts.md#rankwatchsensorslow
          dashboard: /d/rankwatch-nodes?var-node={{ $labels.node | urlquery }}

      - alert: RankwatchWindowsUnstored
        expr: rankwatch_windows_unstored > 0 or rankwatch_windows_folder_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A node cannot store its telemetry windows.
          description: The windows folder cannot be read or written from {{ $labels.node }}.
          runbook: docs/alerts.md#rankwatchwindowsunstored
          dashboard: /d/rankwatch-nodes?var-node={{ $labels.node | urlquery }}

      # In a large tree a healthy scan can be a minute old.
      - alert: RankwatchScanStuck
        expr: time() - rankwatch_last_scan_timestamp_seconds > 300
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A watched path is no longer scanned.
          description: >-
            {{ $labels.instance }} has not finished a scan of {{ $labels.root }} for {{ $value | humanizeDuration }}.
          runbook: docs/alerts.md#rankwatchscanstuck
          dashboard: /d/rankwatch-nodes

      # One alert for each folder: a faulty writer spoils all its files alike.
      - alert: RankwatchRejectedRows
        expr: |
          sum without (path, format, reason) (
            label_replace(
              rankwatch_file_rejected_rows > 0
              and ignoring (reason) rankwatch_file_modified_timestamp_seconds > time() - 36 * 3600,
              "folder", "$1", "path", "(.*/)[^/]*"
            )
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Rows of recent result files are left out.
          description: '{{ $labels.instance }} left out {{ $value | printf "%.0f" }} row(s) of files in {{ $labels.folder }}.'
          runbook: docs/alerts.md#rankwatchrejectedrows
          dashboard: /d/rankwatch-nodes

      # What is missing, hung or unreadable has no age to go by. Pipes and sockets hide no results.
      - alert: RankwatchFileProblem
        expr: |
          rankwatch_file_problem{reason="missing"} == 1
          or count without (path) (
            label_replace(
              rankwatch_file_problem{reason=~"hung|unreadable"} == 1
              or (
                rankwatch_file_problem{reason!~"missing|not_a_file"} == 1
                and ignoring (reason, format) rankwatch_file_modified_timestamp_seconds > time() - 36 * 3600
              ),
              "folder", "$1", "path", "(.*/)[^/]*"
            )
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A file or folder cannot be read, or is refused.
          description: >-
            {{ $labels.instance }} cannot use
            {{ with $labels.path }}{{ . }}{{ else }}{{ $value }} path(s) in {{ $labels.folder }}{{ end }}:
            {{ $labels.reason }}.
          runbook: docs/alerts.md#rankwatchfileproblem
          dashboard: /d/rankwatch-nodes

      - alert: RankwatchSeriesLimit
        expr: rankwatch_files{state="over_series_limit"} > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Result files are left out at the series limit.
          description: '{{ $labels.instance }} leaves out {{ $value }} file(s) to stay under --max-series.'
          runbook: docs/alerts.md#rankwatchserieslimit
          dashboard: /d/rankwatch-nodes

      # A retry that succeeds loses nothing, so failed requests count only while no push gets through.
      - alert: RankwatchOtlpFailing
        expr: |
          sum without (outcome) (rate(rankwatch_otlp_points_total{outcome=~"rejected|dropped"}[5m])) > 0
          or (
            rate(rankwatch_otlp_failed_requests_total[5m]) > 0
            unless rankwatch_otlp_last_success_timestamp_seconds > time() - 300
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: OTLP pushes fail or lose data.
          description: Data from {{ $labels.instance }} does not reach its OTLP receiver, or is rejected there.
          runbook: docs/alerts.md#rankwatchotlpfailing
          dashboard: /d/rankwatch-nodes

  # These rules look back for days, so they run hourly and read only their own sparse series.
  - name: rankwatch-history
    interval: 1h
    rules:
      # By experiment, so that a new file each night counts like one that is overwritten.
      # Training is meant to end, and has RankwatchStalled.
      - record: experiment:rankwatch_result_age_seconds:min
        expr: |
          time() - max without (file) (rankwatch_result_timestamp_seconds)
          unless on (job, instance, experiment) rankwatch_training_iteration

      # Present once results have come for six days without a gap. A week holds a weekend, so jobs
      # that rest then never count.
      - record: experiment:rankwatch_result_age_seconds:regular_max7d
        expr: |
          max_over_time(experiment:rankwatch_result_age_seconds:min[7d]) < 36 * 3600
          and last_over_time(experiment:rankwatch_result_age_seconds:min[1d] offset 6d)

      - alert: RankwatchResultsStopped
        expr: |
          last_over_time(experiment:rankwatch_result_age_seconds:min[150m]) > 36 * 3600
          and last_over_time(experiment:rankwatch_result_age_seconds:regular_max7d[8d])
        labels:
          severity: warning
        annotations:
          summary: Results that came every day have stopped.
          description: >-
            The newest result of {{ $labels.experiment }}{{ with $labels.peer }} on {{ . }}{{ end }} is
            {{ $value | humanizeDuration }} old.
          runbook: docs/alerts.md#rankwatchresultsstopped
          dashboard: /d/rankwatch-overview?var-experiment={{ $labels.experiment | urlquery }}

      # The time, else time per byte, of each point that rankwatch has no baseline for. It is kept
      # only in the three hours after its file changed: three samples a run, and none for an archive.
      - record: point:rankwatch_collective_cost:new_run
        expr: |
          (
            max without (stat) (rankwatch_collective_latency_seconds{stat="avg"} > 0)
            or 1 / (rankwatch_collective_algorithm_bandwidth_bytes_per_second > 0)
          )
          and ignoring (
            tool, collective, ranks, nodes, datatype, op, placement, off_cache, mode, groups, buffer, gpu_model,
            size_bytes
          ) (
            rankwatch_result_timestamp_seconds > time() - 36 * 3600
            unless rankwatch_result_timestamp_seconds == rankwatch_result_timestamp_seconds offset 3h
          )
          unless ignoring (against) rankwatch_collective_slowdown_ratio{against="baseline"}

      # A size is slow if it is over 1.25 times its median, and further above the median than twice
      # the best run is below it. Ten samples are four runs. The last two days are no part of the
      # baseline, and the whole range fits Prometheus's default retention of 15 days.
      # A curve needs a quarter of its sizes slow; counting it as 12 or more makes that at least three.
      - alert: RankwatchHistoryRegression
        expr: |
          count without (collective, ranks, nodes, datatype, op, placement, off_cache, mode, groups, buffer, gpu_model) (
            count without (size_bytes) (
              last_over_time(point:rankwatch_collective_cost:new_run[34h])
                > 1.25 * quantile_over_time(0.5, point:rankwatch_collective_cost:new_run[12d] offset 2d)
                > 3 * quantile_over_time(0.5, point:rankwatch_collective_cost:new_run[12d] offset 2d)
                  - 2 * min_over_time(point:rankwatch_collective_cost:new_run[12d] offset 2d)
              and count_over_time(point:rankwatch_collective_cost:new_run[12d] offset 2d) >= 10
            )
            / clamp_min(count without (size_bytes) (last_over_time(point:rankwatch_collective_cost:new_run[34h])), 12)
            >= 0.25
          )
        labels:
          severity: warning
        annotations:
          summary: A benchmark is slower than on earlier days.
          description: >-
            Over 25% slower than in the last two weeks: {{ $value }} curve(s) of
            {{ $labels.experiment }}{{ with $labels.file }}/{{ . }}{{ end }}{{ with $labels.peer }} on {{ . }}{{ end }}.
          runbook: docs/alerts.md#rankwatchhistoryregression
          dashboard: /d/rankwatch-collectives?var-experiment={{ $labels.experiment | urlquery }}

# promtool test rules alerts_test.yml
# promtool runs every group at one interval, so the rules that need days are in history_test.yml.
# The clock starts at 0: a timestamp of -200000 is 55 hours old.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: each kind of finding fires once for its cause, and resolves
    interval: 1m
    input_series:
      - {series: 'rankwatch_result_timestamp_seconds{experiment="a&b <c>",file="f"}', values: '0x30'}
      - {series: 'rankwatch_result_timestamp_seconds{experiment="a&b <c>",file="g"}', values: '0x30'}
      - {series: 'rankwatch_result_timestamp_seconds{experiment="profile"}', values: '0x30'}
      - {series: 'rankwatch_result_timestamp_seconds{experiment="e",file="*",peer="{{ 1 }}",site="x"}', values: '0x30'}
      - {series: 'rankwatch_finding{kind="regression",experiment="a&b <c>",file="f",tool="nccl",placement="in_place"}', values: &holds _x5 1x5 stale}
      - {series: 'rankwatch_finding{kind="regression",experiment="a&b <c>",file="f",tool="nccl",placement="out_of_place"}', values: *holds}
      - {series: 'rankwatch_finding{kind="wrong_values",experiment="a&b <c>",file="f",tool="nccl",collective="allreduce",ranks="8"}', values: *holds}
      - {series: 'rankwatch_finding{kind="failed_run",experiment="a&b <c>",file="f",tool="nccl"}', values: *holds}
      - {series: 'rankwatch_finding{kind="stalled",experiment="a&b <c>",file="f"}', values: *holds}
      - {series: 'rankwatch_finding{kind="slow_peer",experiment="e",file="*",peer="{{ 1 }}",site="x",tool="osu",op="sum"}', values: *holds}
      - {series: 'rankwatch_finding{kind="straggler",experiment="profile",config="tp2",rank="7"}', values: *holds}
      - {series: 'rankwatch_finding{kind="straggler",experiment="profile",config="tp4",rank="7"}', values: *holds}
      - {series: 'rankwatch_finding{kind="dropout",experiment="a&b <c>",file="f",window="w",node="n1",rank="0"}', values: *holds}
      - {series: 'rankwatch_finding{kind="dropout",experiment="a&b <c>",file="g",window="w",node="n2",rank="1"}', values: *holds}
      - {series: 'rankwatch_finding{kind="short_window",experiment="a&b <c>",file="f",window="v",exported_node="n1"}', values: *holds}
      - {series: 'rankwatch_finding{kind="clock_missing",experiment="a&b <c>",file="f",window="v",node="n1"}', values: *holds}
      - {series: 'rankwatch_finding{kind="clock_missing",experiment="a&b <c>",file="f",window="w",node="n1"}', values: *holds}
    promql_expr_test:
      - {eval_time: 4m, expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', exp_samples: []}
      - eval_time: 7m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="RankwatchWrongValues"}', value: 1}
          - {labels: '{alertname="RankwatchFailedRun"}', value: 1}
          - &stalled {labels: '{alertname="RankwatchStalled"}', value: 1}
          - {labels: '{alertname="RankwatchRegression"}', value: 1}
          - {labels: '{alertname="RankwatchSlowPeer"}', value: 1}
          - {labels: '{alertname="RankwatchStraggler"}', value: 1}
          - {labels: '{alertname="RankwatchDropout"}', value: 1}
          - {labels: '{alertname="RankwatchShortWindow"}', value: 1}
          - {labels: '{alertname="RankwatchClockMissing"}', value: 1}
      - {eval_time: 14m, expr: *firing, exp_samples: [*stalled]}
      - {eval_time: 18m, expr: *firing, exp_samples: []}
    alert_rule_test:
      - eval_time: 7m
        alertname: RankwatchRegression
        exp_alerts:
          - exp_labels: {severity: warning, kind: regression, experiment: a&b <c>, file: f, tool: nccl}
            exp_annotations:
              summary: A result is slower than its baseline.
              description: 'Slower than the baseline: 2 curve(s), layout(s) or job(s) of a&b <c>/f.'
              runbook: docs/alerts.md#rankwatchregression
              dashboard: /d/rankwatch-collectives?var-experiment=a%26b+%3Cc%3E
      - eval_time: 7m
        alertname: RankwatchSlowPeer
        exp_alerts:
          - exp_labels: {severity: warning, kind: slow_peer, experiment: e, file: '*', peer: '{{ 1 }}', site: x, tool: osu}
            exp_annotations:
              summary: A node or pair is slower than its peers.
              description: '{{ 1 }} is slower than its peers in 1 result(s) of e/*.'
              runbook: docs/alerts.md#rankwatchslowpeer
              dashboard: /d/rankwatch-collectives?var-experiment=e

  - name: a finding stops paging when its file, or it alone, is old
    interval: 1m
    input_series:
      - {series: 'rankwatch_result_timestamp_seconds{experiment="e",peer="old"}', values: -200000x10}
      - {series: 'rankwatch_result_timestamp_seconds{experiment="e",peer="ageing"}', values: -129300x10}
      - {series: 'rankwatch_result_timestamp_seconds{experiment="e",peer="new"}', values: '0x10'}
      - {series: 'rankwatch_finding{kind="failed_run",experiment="e",peer="old"}', values: 1x10}
      - {series: 'rankwatch_finding{kind="failed_run",experiment="e",peer="ageing"}', values: 1x10}
      - {series: 'rankwatch_finding{kind="dropout",experiment="e",peer="new",window="w"}', values: 1x10}
      - {series: 'rankwatch_finding_timestamp_seconds{kind="dropout",experiment="e",peer="new",window="w"}', values: -200000x10}
    promql_expr_test:
      - {eval_time: 3m, expr: *firing, exp_samples: [&failed {labels: '{alertname="RankwatchFailedRun"}', value: 1}]}
      - {eval_time: 6m, expr: *firing, exp_samples: []}

  - name: a finding outlasts a restart, but not a long outage
    interval: 1m
    input_series:
      - {series: 'up{job="j",instance="i"}', values: 1x4 0x20}
      - {series: 'rankwatch_result_timestamp_seconds{job="j",instance="i",experiment="e"}', values: 0x4 stale}
      - {series: 'rankwatch_finding{job="j",instance="i",kind="failed_run",experiment="e"}', values: 1x4 stale}
    promql_expr_test:
      - {eval_time: 12m, expr: *firing, exp_samples: [*failed]}
      - {eval_time: 16m, expr: *firing, exp_samples: []}

  - name: down and silent hold for hours, and only for the right targets
    interval: 1m
    input_series:
      - {series: 'up{job="gpus",instance="dies"}', values: 1x4 0x414 1x10}
      - {series: 'rankwatch_build_info{job="gpus",instance="dies",version="1"}', values: 1x4 stale _x414 1x10}
      - {series: 'rankwatch_heartbeat_timestamp_seconds{job="gpus",instance="dies"}', values: 0+60x4 stale _x414 25200+60x10}
      - {series: 'up{job="rankwatch",instance="never-answered"}', values: 0x419 stale}
      - {series: 'up{job="gpus",instance="other-exporter"}', values: 1x4 0x425}
      - {series: 'up{job="gpus",instance="removed"}', values: 1x4 stale}
      - {series: 'rankwatch_build_info{job="gpus",instance="removed",version="1"}', values: 1x4 stale}
      - {series: 'rankwatch_heartbeat_timestamp_seconds{job="gpus",instance="removed"}', values: 0+60x4 stale}
      - {series: 'rankwatch_heartbeat_timestamp_seconds{job="push",instance="dies"}', values: 0+60x4 _x415 25200+60x10}
      - {series: 'rankwatch_heartbeat_timestamp_seconds{job="push",instance="lives"}', values: 0+60x430}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - &outage
        eval_time: 15m
        expr: count by (alertname, job, instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="RankwatchDown",job="gpus",instance="dies"}', value: 1}
          - {labels: '{alertname="RankwatchDown",job="rankwatch",instance="never-answered"}', value: 1}
          - {labels: '{alertname="RankwatchSilent",job="push",instance="dies"}', value: 1}
      - {<<: *outage, eval_time: 415m}
      - {eval_time: 422m, expr: *firing, exp_samples: []}

  - name: sensors
    interval: 1m
    input_series:
      - {series: 'rankwatch_sensor_up{node="9.7-hz",sensor="nvidia"}', values: 1x40}
      - {series: 'rankwatch_sensor_samples_total{node="9.7-hz",sensor="nvidia"}', values: 0+582x40}
      - {series: 'rankwatch_sensor_up{node="7.5-hz",sensor="nvidia"}', values: 1x40}
      - {series: 'rankwatch_sensor_samples_total{node="7.5-hz",sensor="nvidia"}', values: 0+450x20 9600+600x19}
      - {series: 'rankwatch_sensor_up{node="restarts",sensor="nvidia"}', values: 1x9 stale _x3 1x26}
      - {series: 'rankwatch_sensor_samples_total{node="restarts",sensor="nvidia"}', values: 0+600x9 stale _x3 0+600x26}
      - {series: 'rankwatch_sensor_up{node="down",sensor="nvidia",device="a"}', values: &down 1x4 0x15 1x19}
      - {series: 'rankwatch_sensor_up{node="down",sensor="nvidia",device="b"}', values: *down}
      - {series: 'rankwatch_sensor_samples_total{node="down",sensor="nvidia",device="a"}', values: 0+600x4 2400x15 3000+600x19}
    promql_expr_test:
      - eval_time: 20m
        expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        exp_samples: &sensors
          - {labels: '{alertname="RankwatchSensorSlow",node="7.5-hz"}', value: 1}
          - {labels: '{alertname="RankwatchSensorDown",node="down"}', value: 1}
      # Nothing else fired at any time.
      - {eval_time: 40m, expr: 'count by (alertname, node) (count_over_time(ALERTS{alertstate="firing"}[1h]))', exp_samples: *sensors}
      - {eval_time: 26m, expr: *firing, exp_samples: []}

  - name: files, scans, windows and pushes fire and resolve
    interval: 1m
    input_series:
      - {series: 'rankwatch_windows_unstored{node="disk-full"}', values: &faulty 1x20 0x19}
      - {series: 'rankwatch_windows_folder_up{node="unmounted"}', values: 0x20 1x19}
      - {series: 'rankwatch_last_scan_timestamp_seconds{root="/r"}', values: 0x20 1260+60x19}
      - {series: 'rankwatch_files{state="over_series_limit"}', values: *faulty}
      - {series: 'rankwatch_file_modified_timestamp_seconds{path="/r/a",format="imb"}', values: '0x40'}
      - {series: 'rankwatch_file_modified_timestamp_seconds{path="/r/b",format="imb"}', values: '0x40'}
      - {series: 'rankwatch_file_modified_timestamp_seconds{path="/r/c"}', values: '0x40'}
      - {series: 'rankwatch_file_rejected_rows{path="/r/a",format="imb",reason="bad_value"}', values: &until 1x20 stale}
      - {series: 'rankwatch_file_rejected_rows{path="/r/b",format="imb",reason="too_long"}', values: *until}
      - {series: 'rankwatch_file_problem{path="/r/c",reason="bad_header"}', values: *until}
      - {series: 'rankwatch_file_problem{path="/r/d",reason="unreadable"}', values: *until}
      - {series: 'rankwatch_file_problem{path="/r/e",reason="unreadable"}', values: *until}
      - {series: 'rankwatch_file_problem{path="/r/f",reason="hung"}', values: *until}
      - {series: 'rankwatch_file_problem{path="/s",reason="missing"}', values: *until}
      - {series: 'rankwatch_otlp_points_total{instance="rejected",outcome="rejected"}', values: &failing 0+5x20 100x19}
      - {series: 'rankwatch_otlp_failed_requests_total{instance="never-got-through"}', values: *failing}
    promql_expr_test:
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="RankwatchWindowsUnstored"}', value: 2}
          - {labels: '{alertname="RankwatchScanStuck"}', value: 1}
          - {labels: '{alertname="RankwatchSeriesLimit"}', value: 1}
          - {labels: '{alertname="RankwatchRejectedRows"}', value: 1}
          - {labels: '{alertname="RankwatchFileProblem"}', value: 4}
          - {labels: '{alertname="RankwatchOtlpFailing"}', value: 2}
      - {eval_time: 27m, expr: *firing, exp_samples: []}

  - name: old faults, slow scans and retried pushes stay quiet
    interval: 1m
    input_series:
      - {series: 'rankwatch_windows_unstored{node="n"}', values: 0 1 1 0x17}
      - {series: 'rankwatch_windows_folder_up{node="n"}', values: 1x20}
      - {series: 'rankwatch_last_scan_timestamp_seconds{root="/r"}', values: -90+60x20}
      - {series: 'rankwatch_files{state="over_series_limit"}', values: '0x20'}
      - {series: 'rankwatch_files{state="served"}', values: 9x20}
      - {series: 'rankwatch_file_modified_timestamp_seconds{path="/r/a",format="imb"}', values: -200000x20}
      - {series: 'rankwatch_file_rejected_rows{path="/r/a",format="imb",reason="bad_value"}', values: 1x20}
      - {series: 'rankwatch_file_modified_timestamp_seconds{path="/r/b"}', values: -200000x20}
      - {series: 'rankwatch_file_problem{path="/r/b",reason="bad_header"}', values: 1x20}
      - {series: 'rankwatch_file_modified_timestamp_seconds{path="/r/socket"}', values: '0x20'}
      - {series: 'rankwatch_file_problem{path="/r/socket",reason="not_a_file"}', values: 1x20}
      - {series: 'rankwatch_otlp_points_total{outcome="sent"}', values: 0+500x20}
      - {series: rankwatch_otlp_failed_requests_total, values: 0+1x20}
      - {series: rankwatch_otlp_last_success_timestamp_seconds, values: 0+60x20}
    promql_expr_test:
      - {eval_time: 20m, expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', exp_samples: []}

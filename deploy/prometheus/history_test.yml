# promtool test rules history_test.yml
# The hourly rules of alerts.yml. One value is an hour, so `5x23` is a day.
rule_files: [alerts.yml]
evaluation_interval: 1h

tests:
  - name: only results that came every day are missed
    interval: 1h
    input_series:
      # Days 0 to 7, and again on day 11.
      - {series: 'rankwatch_result_timestamp_seconds{experiment="nightly",file="f"}', values: &nightly 0x23 86400x23 172800x23 259200x23 345600x23 432000x23 518400x23 604800x95 950400x23}
      - {series: 'rankwatch_result_timestamp_seconds{experiment="nightly",file="old"}', values: '0x287'}
      - {series: 'rankwatch_result_timestamp_seconds{experiment="training",file="f"}', values: *nightly}
      - {series: 'rankwatch_training_iteration{experiment="training",file="f"}', values: 9x287}
      - {series: 'rankwatch_result_timestamp_seconds{experiment="one-off",file="f"}', values: '0x287'}
      - {series: 'rankwatch_result_timestamp_seconds{experiment="archive",file="f"}', values: -9000000x287}
      - {series: 'rankwatch_result_timestamp_seconds{experiment="weekdays",file="f"}', values: 0x23 86400x23 172800x23 259200x23 345600x71 604800x23 691200x23 777600x23 864000x23 950400x23}
    promql_expr_test:
      - {eval_time: 8d11h, expr: &firing 'count by (alertname, experiment) (ALERTS)', exp_samples: []}
      - eval_time: 8d13h
        expr: *firing
        exp_samples: &stopped [{labels: '{alertname="RankwatchResultsStopped",experiment="nightly"}', value: 1}]
      - {eval_time: 10d23h, expr: *firing, exp_samples: *stopped}
      - {eval_time: 11d, expr: *firing, exp_samples: []}
      - {eval_time: 11d, expr: &ever 'count by (alertname, experiment) (count_over_time(ALERTS[20d]))', exp_samples: *stopped}

  - name: a slow band fires for days; two points, noise and short histories do not
    interval: 1h
    input_series:
      # Slow on days 7 to 12.
      - {series: 'rankwatch_result_timestamp_seconds{experiment="band"}', values: &daily 0x23 86400x23 172800x23 259200x23 345600x23 432000x23 518400x23 604800x23 691200x23 777600x23 864000x23 950400x23 1036800x23 1123200x23}
      - {series: 'rankwatch_collective_latency_seconds{experiment="band",size_bytes="1",stat="avg"}', values: &slow 10x167 15x143 10x23}
      - {series: 'rankwatch_collective_latency_seconds{experiment="band",size_bytes="2",stat="avg"}', values: *slow}
      - {series: 'rankwatch_collective_latency_seconds{experiment="band",size_bytes="4",stat="avg"}', values: *slow}
      - {series: 'rankwatch_collective_latency_seconds{experiment="band",size_bytes="8",stat="avg"}', values: &steady 10x335}
      - {series: 'rankwatch_result_timestamp_seconds{experiment="bandwidth"}', values: *daily}
      - {series: 'rankwatch_collective_algorithm_bandwidth_bytes_per_second{experiment="bandwidth",size_bytes="1"}', values: &narrow 15x167 10x143 15x23}
      - {series: 'rankwatch_collective_algorithm_bandwidth_bytes_per_second{experiment="bandwidth",size_bytes="2"}', values: *narrow}
      - {series: 'rankwatch_collective_algorithm_bandwidth_bytes_per_second{experiment="bandwidth",size_bytes="4"}', values: *narrow}
      - {series: 'rankwatch_result_timestamp_seconds{experiment="two-points"}', values: *daily}
      - {series: 'rankwatch_collective_latency_seconds{experiment="two-points",size_bytes="1",stat="avg"}', values: *slow}
      - {series: 'rankwatch_collective_latency_seconds{experiment="two-points",size_bytes="2",stat="avg"}', values: *slow}
      - {series: 'rankwatch_collective_latency_seconds{experiment="two-points",size_bytes="4",stat="avg"}', values: *steady}
      - {series: 'rankwatch_result_timestamp_seconds{experiment="noisy"}', values: *daily}
      - {series: 'rankwatch_collective_latency_seconds{experiment="noisy",size_bytes="1",stat="avg"}', values: &noisy 10x23 7x23 13x23 10x23 8x23 12x23 10x23 14x23 7x23 10x23 13x23 10x23 14x23 10x23}
      - {series: 'rankwatch_collective_latency_seconds{experiment="noisy",size_bytes="2",stat="avg"}', values: *noisy}
      - {series: 'rankwatch_collective_latency_seconds{experiment="noisy",size_bytes="4",stat="avg"}', values: *noisy}
      - {series: 'rankwatch_result_timestamp_seconds{experiment="young"}', values: *daily}
      - {series: 'rankwatch_collective_latency_seconds{experiment="young",size_bytes="1",stat="avg"}', values: &young _x216 10x71 15x47}
      - {series: 'rankwatch_collective_latency_seconds{experiment="young",size_bytes="2",stat="avg"}', values: *young}
      - {series: 'rankwatch_collective_latency_seconds{experiment="young",size_bytes="4",stat="avg"}', values: *young}
      - {series: 'rankwatch_result_timestamp_seconds{experiment="has-baseline"}', values: *daily}
      - {series: 'rankwatch_collective_latency_seconds{experiment="has-baseline",size_bytes="1",stat="avg"}', values: *slow}
      - {series: 'rankwatch_collective_latency_seconds{experiment="has-baseline",size_bytes="2",stat="avg"}', values: *slow}
      - {series: 'rankwatch_collective_latency_seconds{experiment="has-baseline",size_bytes="4",stat="avg"}', values: *slow}
      - {series: 'rankwatch_collective_slowdown_ratio{experiment="has-baseline",size_bytes="1",against="baseline"}', values: 1x335}
      - {series: 'rankwatch_collective_slowdown_ratio{experiment="has-baseline",size_bytes="2",against="baseline"}', values: 1x335}
      - {series: 'rankwatch_collective_slowdown_ratio{experiment="has-baseline",size_bytes="4",against="baseline"}', values: 1x335}
    promql_expr_test:
      - {eval_time: 6d23h, expr: *firing, exp_samples: []}
      - eval_time: 7d
        expr: *firing
        exp_samples: &regressed
          - {labels: '{alertname="RankwatchHistoryRegression",experiment="band"}', value: 1}
          - {labels: '{alertname="RankwatchHistoryRegression",experiment="bandwidth"}', value: 1}
      - {eval_time: 12d23h, expr: *firing, exp_samples: *regressed}
      - {eval_time: 13d, expr: *firing, exp_samples: []}
      - {eval_time: 13d, expr: *ever, exp_samples: *regressed}

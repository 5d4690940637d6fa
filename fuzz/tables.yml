tables:
  - name: gauges
    labels: {filesystem: filesystem}
    values: {open: {column: open_ms, unit: ms}, read: {column: read_mb_s, unit: MB/s}}
  - name: trainer
    record: training
    values: {iteration: {column: it}, loss: {column: train.loss}, step: {column: step_ms, unit: ms}}

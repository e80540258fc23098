cli_sources = files(
  'command.c',
  'counter_flags.c',
  'demo.c',
  'main.c',
  'measure.c',
  'output.c',
  'record.c',
  'report.c',
  'stat.c',
  'target_flags.c',
  'view_flags.c',
  'workload.c',
)

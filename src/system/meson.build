sources += files(
  'cpus.c',
  'event_names.c',
  'event_plan.c',
  'event_table.c',
  'events.c',
  'files.c',
  'machine.c',
  'perf_access.c',
  'perf_ring.c',
  'pmu.c',
  'process.c',
)

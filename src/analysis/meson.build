sources += files(
  'analysis.c',
  'counts.c',
  'demo.c',
  'groups.c',
  'metrics.c',
  'numa.c',
  'residency.c',
  'totals.c',
)

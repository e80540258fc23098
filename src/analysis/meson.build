sources += files(
  'analysis.c',
  'counts.c',
  'demo.c',
  'groups.c',
  'metrics.c',
  'totals.c',
)

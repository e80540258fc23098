sources += files(
  'analysis.c',
  'counts.c',
  'groups.c',
  'metrics.c',
  'totals.c',
)

sources += files(
  'analysis.c',
  'counts.c',
  'demo.c',
  'fault_findings.c',
  'fault_grid.c',
  'faults.c',
  'groups.c',
  'metrics.c',
  'numa.c',
  'residency.c',
  'stacks.c',
  'totals.c',
)

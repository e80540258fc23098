sources += files(
  'walks.c',
  'workload.c',
)

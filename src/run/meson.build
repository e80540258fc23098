sources += files(
  'collectors.c',
  'facts.c',
  'heritage.c',
  'launch.c',
  'run.c',
  'tree.c',
)

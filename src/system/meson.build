sources += files(
  'cpus.c',
  'files.c',
)

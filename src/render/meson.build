sources += files(
  'csv.c',
  'folded.c',
  'format.c',
  'json.c',
  'pprof.c',
  'profile.c',
  'terminal.c',
  'terminal_table.c',
  'text.c',
)

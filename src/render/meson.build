sources += files(
  'csv.c',
  'format.c',
  'json.c',
  'terminal.c',
  'terminal_table.c',
  'text.c',
)

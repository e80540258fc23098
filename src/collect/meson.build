sources += files('checks.c')

subdir('counters')
subdir('inherit')
subdir('probes')
subdir('simulate')
subdir('tasks')

sources += files('checks.c')

subdir('counters')
subdir('inherit')
subdir('probes')
subdir('residency')
subdir('simulate')
subdir('tasks')

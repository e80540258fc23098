sources += files('counters.c', 'cpu_events.c')

sources += files('faults.c', 'tally.c')

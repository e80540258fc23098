sources += files('peaks.c', 'residency.c')

sources += files('heap.c', 'levels.c', 'preload.c', 'session.c', 'shim.c')

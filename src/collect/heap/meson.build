sources += files('allocators.c', 'calls.c', 'heap.c', 'levels.c', 'mirror.c', 'preload.c', 'session.c', 'shim.c')

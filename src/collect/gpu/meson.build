sources += files('contexts.c', 'copies.c', 'devices.c', 'failures.c', 'gpu.c', 'injected.c', 'memory.c',
                 'memory_calls.c', 'work.c')

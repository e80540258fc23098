sources += files('hot_source.c', 'stacks.c', 'store.c')

sources += files('hot_source.c', 'store.c')

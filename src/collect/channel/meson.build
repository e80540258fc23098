sources += files('code.c', 'hub.c', 'listener.c', 'reader.c')

sources += files('code.c', 'listener.c', 'reader.c')

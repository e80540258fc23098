sources += files('files.c', 'maps.c', 'regions.c')

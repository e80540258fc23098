sources += files()
subdir('inherit')
subdir('simulate')

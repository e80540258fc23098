sources += files()
subdir('inherit')

sources += files('follow.c', 'glob.c', 'tasks.c')

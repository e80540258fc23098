sources += files('closer.c', 'launch_files.c', 'links.c', 'points.c', 'uprobes.c')

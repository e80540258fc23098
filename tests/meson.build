subdir('unit')
subdir('programs')
subdir('cuda')

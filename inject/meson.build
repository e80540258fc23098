# What runs inside the measured program. src/system/install.c finds it here, or in libexec once installed.
subdir('valgrind')

# What runs inside the measured program. src/system/install.c finds it here, or in libexec once installed.
subdir('valgrind')
if host_machine.cpu_family() in ['x86_64', 'aarch64']
  subdir('channel')
  subdir('cuda')
  subdir('heap')
endif

# A libcuda with the habits that matter only to uprobes, and a program that loads it as cudart does.
quirky = {'override_options': ['b_sanitize=none', 'optimization=2'], 'dependencies': standin['dependencies']}
shared_library('cuda', 'driver.c', soversion: '1', c_args: '-Wno-missing-prototypes', kwargs: quirky)
executable('gpu_quirks', 'gpu_quirks.c', c_args: ['-g', '-fno-inline', '-fno-optimize-sibling-calls'],
           kwargs: quirky)

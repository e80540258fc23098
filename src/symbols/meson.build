sources += files(
  'debug_file.c',
  'debug_info.c',
  'demangle.c',
  'frame_tables.c',
  'held_file.c',
  'intervals.c',
  'layout.c',
  'module.c',
  'perf_map.c',
  'reach.c',
  'row.c',
  'rules.c',
  'source_file.c',
  'space.c',
  'symbol_table.c',
  'unwind.c',
)
sources += files(host_machine.cpu_family() == 'aarch64' ? 'arm64.c' : 'x86_64.c')

libraries += [
  dependency('libdw'),
  dependency('liblzma'),
  dependency('zlib'),
  cc.find_library('dl', required: false),
  cc.find_library('iberty'), # only ever an archive
]

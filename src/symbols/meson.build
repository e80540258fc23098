sources += files(
  'access.c',
  'block_types.c',
  'call_results.c',
  'data_types.c',
  'debug_file.c',
  'debug_info.c',
  'debug_types.c',
  'demangle.c',
  'dwarf_index.c',
  'elf_bulk.c',
  'frame_tables.c',
  'functions.c',
  'held_file.c',
  'instructions_arm64.c',
  'intervals.c',
  'kernel_symbols.c',
  'layout.c',
  'linkage.c',
  'listing.c',
  'module.c',
  'module_types.c',
  'operation_arm64.c',
  'perf_map.c',
  'python_build.c',
  'python_lines.c',
  'python_places.c',
  'reach.c',
  'replay.c',
  'row.c',
  'rules.c',
  'source_file.c',
  'space.c',
  'symbol_table.c',
  'type_fields.c',
  'type_flow.c',
  'type_names.c',
  'type_step.c',
  'type_value.c',
  'typed_place.c',
  'unwind.c',
  'variable_homes.c',
)
if host_machine.cpu_family() == 'aarch64'
  sources += files('arm64.c')
else
  sources += files('x86_64.c', 'instructions_x86_64.c', 'operation_x86_64.c')
  libraries += cc.find_library('Zydis')
endif

libraries += [
  dependency('libdw'),
  dependency('liblzma'),
  dependency('zlib'),
  cc.find_library('dl', required: false),
  cc.find_library('iberty'), # only ever an archive
]

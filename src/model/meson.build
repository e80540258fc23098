sources += files(
  'block_table.c',
  'hierarchy.c',
  'histogram.c',
  'kernel_avx2.c',
  'kernel_neon.c',
  'kernel_scalar.c',
  'leaks.c',
  'ledger.c',
  'overlap.c',
  'prefetcher.c',
  'statistics.c',
)

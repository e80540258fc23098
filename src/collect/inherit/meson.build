sources += files(
  'books.c',
  'family.c',
  'inherit.c',
  'journal.c',
  'meters.c',
  'rig.c',
  'scan.c',
  'shares.c',
  'slots.c',
)

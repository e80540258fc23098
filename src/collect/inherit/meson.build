sources += files(
  'books.c',
  'family.c',
  'inherit.c',
  'journal.c',
  'meters.c',
  'scan.c',
  'shares.c',
  'slots.c',
)

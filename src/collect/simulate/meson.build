sources += files(
  'counters.c',
  'family.c',
  'geometry.c',
  'journal.c',
  'notes.c',
  'receiver.c',
  'ring.c',
  'simulate.c',
  'wrapper.c',
)

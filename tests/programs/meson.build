# Programs whose true counts are known. NAME.c becomes build/tests/programs/NAME.
foreach name : [
]
  executable(name, name + '.c', dependencies: dependency('threads'), override_options: ['b_sanitize=none'])
endforeach

# Programs whose true counts are known. NAME.c becomes build/tests/programs/NAME.
foreach name : [
  'fault_rounds',
  'idle_crowd',
  'instruction_loop',
  'pipe_ping_pong',
  'wait4_report',
]
  executable(name, name + '.c', dependencies: dependency('threads'), override_options: ['b_sanitize=none'])
endforeach

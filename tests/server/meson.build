# SPDX-License-Identifier: MIT

server_test_dep = declare_dependency(
  include_directories: include_directories('../../qemu/server'),
  dependencies: [server_dep, threads_dep, uapi_dep],
)

foreach name : ['dma', 'function', 'protocol']
  program = executable(
    'test_' + name,
    files('client.c', 'test_' + name + '.c'),
    dependencies: [cmocka_dep, server_test_dep],
  )
  test('server_' + name, program, args: firmware_image, suite: 'server', timeout: 120)
endforeach

test(
  'server',
  executable('fuzz_server', 'fuzz_server.c', dependencies: [fuzz_dep, server_test_dep]),
  args: ['-max_len=512', '-len_control=0', '-use_value_profile=1'],
  suite: 'fuzz',
  timeout: 120,
)

# SPDX-License-Identifier: MIT

device_test_deps = [device_dep, device_private_dep]
device_rig = static_library(
  'device-rig',
  'operations.c',
  'rig.c',
  'samples.c',
  dependencies: device_test_deps,
)

device_tests = {
  'arithmetic': [],
  'costs': [],
  'cpu': [find_program('qemu-riscv64').full_path()],
  'faults': [],
  'functions': [],
  'gdb': [],
  'host': [],
  'inject': [],
  'ordering': [],
  'transfers': [],
}
foreach name, arguments : device_tests
  program = executable(
    'test_' + name,
    'test_' + name + '.c',
    dependencies: [device_test_deps, cmocka_dep],
    link_with: device_rig,
  )
  test(name, program, args: arguments, suite: 'device', timeout: 120)
endforeach

test(
  'digest',
  executable('digest', 'digest.c', dependencies: device_test_deps, link_with: device_rig),
  suite: 'device',
  timeout: 120,
)
test('neon', find_program('cross.sh'), suite: 'device', timeout: 300)

test(
  'device',
  executable(
    'fuzz_device',
    'fuzz_device.c',
    dependencies: [fuzz_dep, device_test_deps],
    link_with: device_rig,
  ),
  args: ['-max_len=512', '-len_control=0'],
  suite: 'fuzz',
  timeout: 120,
)

# SPDX-License-Identifier: MIT
# The `muntin` command.

cli_include = include_directories('cli')
subdir('vm')

# The readers of users' files, which the tests and fuzzers also build.
npy_sources = files('cli/npy/elements.c', 'cli/npy/header.c', 'cli/npy/read.c')
dump_sources = files('cli/dump.c', 'cli/message.c', 'cli/symbols.c', 'cli/table.c')
dump_deps = [accel_dep, jansson_dep, dependency('libdw'), dependency('libelf')]

# pip puts a command where it has no fixed path to the wheel's libraries, so there it holds them.
held_objects = []
held_needs = []
if get_option('wheel')
  foreach library : [accel_lib, compiler_lib]
    held_objects += library.extract_all_objects(recursive: false)
  endforeach
  held_needs = accel_needs + compiler_needs
endif

# What every page of --html starts with. Chart.js is Debian's libjs-chart.js.
page_text = custom_target(
  input: [
    'cli/page/head.html',
    '/usr/share/javascript/chart.js/chart.min.js',
    'cli/page/page.js',
    'cli/page/run.js',
    'cli/page/sweep.js',
  ],
  output: 'page.inc',
  command: [find_program('cli/page/join.sh'), '@INPUT@'],
  capture: true,
)

muntin_exe = executable(
  'muntin',
  page_text,
  npy_sources,
  dump_sources,
  files(
    'cli/clients.c',
    'cli/compile.c',
    'cli/decoder.c',
    'cli/describe.c',
    'cli/device.c',
    'cli/diagnose.c',
    'cli/generate.c',
    'cli/info.c',
    'cli/inspect.c',
    'cli/main.c',
    'cli/options.c',
    'cli/output.c',
    'cli/page/page.c',
    'cli/page/timeline.c',
    'cli/run.c',
    'cli/selftest/bench.c',
    'cli/selftest/hardware.c',
    'cli/selftest/kernels.c',
    'cli/selftest/ladder.c',
    'cli/sweep/points.c',
    'cli/sweep/sweep.c',
    'cli/syncer.c',
    'cli/tensors.c',
    'cli/top.c',
  ),
  c_args: '-DMUNTIN_VERSION="@0@"'.format(meson.project_version()),
  include_directories: cli_include,
  objects: held_objects,
  dependencies: [compiler_dep, dump_deps, held_needs, math_dep, vm_commands_dep],
  install: true,
  install_rpath: '$ORIGIN/..' / get_option('libdir'),
)

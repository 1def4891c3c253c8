# SPDX-License-Identifier: MIT
# The `muntin` command.

cli_include = include_directories('cli')
cli_args = ['-DMUNTIN_VERSION="@0@"'.format(meson.project_version())]
cli_deps = [accel_dep, jansson_dep, math_dep, dependency('libdw'), dependency('libelf')]

if is_variable('compiler_dep')
  cli_args += '-DHAVE_COMPILER'
  cli_deps += [compiler_dep, declare_dependency(sources: files('cli/compile.c'))]
endif

if import('fs').exists('vm/meson.build')
  subdir('vm')
  cli_args += '-DHAVE_VM'
  cli_deps += vm_commands_dep
endif

# The readers of users' files, which the tests and fuzzers also build.
npy_sources = files('cli/npy/elements.c', 'cli/npy/header.c', 'cli/npy/read.c')
dump_sources = files('cli/dump.c', 'cli/message.c', 'cli/symbols.c', 'cli/table.c')

muntin_exe = executable(
  'muntin',
  npy_sources,
  dump_sources,
  files(
    'cli/clients.c',
    'cli/describe.c',
    'cli/device.c',
    'cli/diagnose.c',
    'cli/info.c',
    'cli/inspect.c',
    'cli/main.c',
    'cli/options.c',
    'cli/output.c',
    'cli/run.c',
    'cli/selftest/bench.c',
    'cli/selftest/hardware.c',
    'cli/selftest/kernels.c',
    'cli/selftest/ladder.c',
    'cli/tensors.c',
  ),
  c_args: cli_args,
  include_directories: cli_include,
  dependencies: cli_deps,
  install: true,
  install_rpath: '$ORIGIN/..' / get_option('libdir'),
)

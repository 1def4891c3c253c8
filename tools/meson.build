cli_include = include_directories('cli')
cli_args = ['-DMUNTIN_VERSION="@0@"'.format(meson.project_version())]
cli_deps = [uapi_dep]

if import('fs').exists('vm/meson.build')
  subdir('vm')
  cli_args += '-DHAVE_VM'
  cli_deps += vm_commands_dep
endif

muntin_exe = executable(
  'muntin',
  files('cli/main.c', 'cli/message.c', 'cli/options.c'),
  c_args: cli_args,
  include_directories: cli_include,
  dependencies: cli_deps,
  install: true,
)

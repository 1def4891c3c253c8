guest_dep = declare_dependency(include_directories: include_directories('include'))

# Static, since the initramfs has no libraries; so no sanitizer either.
guest_init = executable(
  'init',
  files('command.c', 'init.c', 'mounts.c', 'port.c'),
  c_args: no_fuzz_args,
  dependencies: guest_dep,
  link_args: ['-static', '-s'],
  override_options: ['b_sanitize=none'],
)

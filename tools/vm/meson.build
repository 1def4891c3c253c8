launcher = meson.project_source_root() / 'tools/setup/launch.sh'
kit = custom_target(
  'kit',
  output: 'kit.tar',
  depfile: 'kit.d',
  command: [find_program('../setup/kit.sh'), '@OUTPUT@', '@DEPFILE@'],
)

# A header that changes with the embedded files, since neither Ninja nor ccache sees .incbin.
embedded = custom_target(
  'embedded',
  input: [guest_init, firmware_image, kit, launcher],
  output: 'embedded.h',
  command: [find_program('embedded.sh'), '@INPUT@'],
  capture: true,
)

vm_commands_lib = static_library(
  'muntin-vm',
  embedded,
  files(
    'assets.c',
    'console.c',
    'cpio.c',
    'initramfs.c',
    'process.c',
    'qemu.c',
    'relay.c',
    'serve.c',
    'server.c',
    'strings.c',
    'vm.c',
  ),
  include_directories: cli_include,
  dependencies: [guest_dep, server_dep, uapi_dep],
)
vm_commands_dep = declare_dependency(link_with: vm_commands_lib)

# SPDX-License-Identifier: MIT
# The manual, and muntin(1), made from the command's own --help so that the two cannot differ.

custom_target(
  output: 'muntin.1',
  command: [find_program('page.sh'), muntin_exe],
  capture: true,
  install: true,
  install_dir: get_option('mandir') / 'man1',
)
install_subdir('../../docs', install_dir: get_option('datadir') / 'doc/muntin', strip_directory: true)

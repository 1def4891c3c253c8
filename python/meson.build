# SPDX-License-Identifier: MIT
# The muntin package: importable from python/site in the build tree, and installed only in a wheel.

run_command(
  find_program('python3'),
  files('stage.py'),
  meson.project_build_root(),
  meson.project_version(),
  check: true,
)

# SPDX-License-Identifier: MIT
# The muntin package: installed only in a wheel, and otherwise importable from python/site.

if get_option('wheel')
  install_subdir(
    'muntin',
    install_dir: import('python').find_installation(pure: false).get_install_dir(),
    exclude_directories: '__pycache__',
    install_tag: 'python-runtime',
  )
else
  run_command(
    find_program('python3'),
    files('stage.py'),
    meson.project_build_root(),
    meson.project_version(),
    check: true,
  )
endif

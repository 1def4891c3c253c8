# SPDX-License-Identifier: MIT

reference_dep = declare_dependency(
  link_with: static_library('reference', 'number.c', 'reference.c', dependencies: uapi_dep),
  include_directories: include_directories('.'),
  dependencies: [uapi_dep, math_dep],
)

# SPDX-License-Identifier: MIT
# The shared library exports only the public API, so these link the back end's objects themselves.
passes_support = static_library(
  'passes_support',
  backend_sources,
  'graphs.c',
  'run.c',
  include_directories: include_directories('../../compiler'),
  dependencies: [uapi_dep, accel_dep, cmocka_dep, math_dep, xxhash_dep],
)

foreach name : ['views', 'passes', 'plans', 'random', 'networks']
  test(
    name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      include_directories: include_directories('../../compiler'),
      link_with: passes_support,
      dependencies: [uapi_dep, accel_dep, cmocka_dep, math_dep],
    ),
    suite: 'passes',
    timeout: 300,
  )
endforeach

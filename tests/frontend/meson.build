# SPDX-License-Identifier: MIT

foreach name : ['shapes_bind', 'shapes_expr', 'shapes_solver']
  test(
    name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      dependencies: [cmocka_dep, compiler_internals_dep],
    ),
    args: name == 'shapes_bind' ? files('shapes/program.json') : [],
    suite: 'frontend',
  )
endforeach

test(
  'shapes',
  executable('fuzz_shapes', 'fuzz_shapes.c', dependencies: [fuzz_dep, compiler_internals_dep]),
  args: meson.current_source_dir() / 'shapes',
  suite: 'fuzz',
  timeout: 120,
)

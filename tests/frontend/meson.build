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

foreach name : ['archive', 'import']
  test(
    name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      'graphs.c',
      c_args: '-Wno-missing-field-initializers',
      dependencies: [compiler_internals_dep, accel_dep, cmocka_dep],
    ),
    suite: 'frontend',
    timeout: 120,
  )
endforeach

# The operator page's list is made from the table, and a test fails when it is out of date.
page_arguments = [
  executable('operator_page', 'operator_page.c', dependencies: compiler_internals_dep),
  files('../../docs/operators.md'),
]
test(
  'operator_page',
  find_program('sh'),
  args: ['-c', '"$0" <"$1" | diff -u "$1" -'] + page_arguments,
  suite: 'frontend',
)
run_target(
  'operator-page',
  command: ['sh', '-c', 'page=$("$0" <"$1") && echo "$page" >"$1"'] + page_arguments,
)

test(
  'pt2',
  executable('fuzz_pt2', 'fuzz_pt2.c', dependencies: [fuzz_dep, compiler_internals_dep]),
  args: ['-max_len=32768', meson.current_source_dir() / 'pt2_seeds'],
  suite: 'fuzz',
  timeout: 120,
)

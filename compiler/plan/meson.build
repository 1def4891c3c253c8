# SPDX-License-Identifier: MIT
backend_sources += files(
  'chain.c',
  'chain_fit.c',
  'chain_steps.c',
  'chain_windows.c',
  'columns.c',
  'commands.c',
  'cost.c',
  'describe.c',
  'memory.c',
  'panel.c',
  'stages.c',
  'steps.c',
  'stream.c',
  'sync.c',
  'write.c',
)

backend_sources += files('build.c', 'graph.c', 'nest.c', 'print.c', 'uses.c', 'verify.c')

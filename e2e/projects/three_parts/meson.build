project('three_parts', 'c', 'cpp', default_options: ['werror=true'])

libraries = [static_library('static', 'static.c'), shared_library('shared', 'shared.cpp')]
executable('program', 'program.c', link_with: libraries)

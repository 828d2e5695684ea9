bin_PROGRAMS = program
program_LDADD = libstatic.a libshared.la

noinst_LIBRARIES = libstatic.a
libstatic_a_SOURCES = static.c

lib_LTLIBRARIES = libshared.la
libshared_la_SOURCES = shared.cpp

AC_INIT([three-parts], [1])
AM_INIT_AUTOMAKE([foreign])
AC_CONFIG_HEADERS([config.h])
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT

# Probes that compile, link and run, whose answers checking must not change.
AC_CHECK_HEADERS([sys/mman.h no/such/header.h])
AC_CHECK_FUNCS([aligned_alloc reallocarray strndup no_such_function])
AC_CHECK_SIZEOF([long])
AC_FUNC_MALLOC
AC_FUNC_REALLOC
AC_FUNC_FORK

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

/* Shows ccache and sccache the tools behind the shim, while they preprocess.

   They stay out of their direct mode for a file that mentions __TIME__, as this one does. That mode would
   answer without running the shim, which may by then choose another clang.

   A cache that is told to ignore such macros still hashes each file that the output names. */
#line 1 __CORETRACE_TOOL_0__
#ifdef __CORETRACE_TOOL_1__
#line 1 __CORETRACE_TOOL_1__
#endif

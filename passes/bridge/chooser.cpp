// A plugin for flags that are written before the clang is known. It hands over to the plugin for the
// LLVM that loaded it.

#include "host.h"

#include <climits>
#include <cstring>
#include <dlfcn.h>

#ifndef __x86_64__
#error "the entry point below relies on how x86-64 returns a large struct"
#endif

// The result is a struct whose size depends on the version. The caller passes its address as a hidden
// first argument and gets it back, so it can be passed on unseen.
extern "C" void *llvmGetPassPluginInfo(void *Result) {
  static const char InThisFile = 0;
  Dl_info Own;
  dladdr(&InThisFile, &Own);
  const char *Slash = std::strrchr(Own.dli_fname, '/');
  int FolderLength = Slash ? Slash + 1 - Own.dli_fname : 0;

  unsigned Major = host::major();
  if (!Major)
    host::fail("CoreTrace needs clang 16 or later, but %s loaded it", host::Name(Major).Text);
  char Path[PATH_MAX];
  std::snprintf(Path, sizeof Path, "%.*sllvm-%u/libcoretrace.so", FolderLength, Own.dli_fname, Major);
  void *Plugin = dlopen(Path, RTLD_LAZY);
  void *Entry = Plugin ? dlsym(Plugin, "llvmGetPassPluginInfo") : nullptr;
  if (!Entry)
    host::fail("CoreTrace has no usable plugin for LLVM %u (%s); 'coretrace doctor' lists the clangs "
               "that it can serve",
               Major, dlerror());
  return reinterpret_cast<decltype(&llvmGetPassPluginInfo)>(Entry)(Result);
}

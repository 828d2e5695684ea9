// A plugin for flags that are written before the clang is known. It hands over to the plugin for the
// LLVM that loaded it.

#include "host.h"

#include <climits>
#include <cstring>
#include <dlfcn.h>

// The result is a large struct whose size depends on the version. A class that cannot be copied is
// returned in the same way, in a place that the caller provides, so that place is passed on unseen.
struct Info {
  Info(const Info &);
};

#pragma clang diagnostic ignored "-Wreturn-type-c-linkage"
extern "C" Info llvmGetPassPluginInfo() {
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
  return reinterpret_cast<decltype(&llvmGetPassPluginInfo)>(Entry)();
}

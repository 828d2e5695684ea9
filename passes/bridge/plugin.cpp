// Registers the passes. Everything that they do is in Rust.

#include "host.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#if __has_include("llvm/Plugins/PassPlugin.h")
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

using namespace llvm;

extern "C" void coretrace_prepare(Module *);
extern "C" void coretrace_follow(Function *);
extern "C" bool coretrace_allows_pass(const char *Name, size_t Length);
extern "C" void coretrace_instrument(Module *);

namespace {

template <void Body(Module *), const char *Name> struct RustPass {
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    Body(&M);
    return PreservedAnalyses::none();
  }
  static StringRef name() { return Name; }
  void printPipeline(raw_ostream &OS, function_ref<StringRef(StringRef)>) { OS << Name; }
  // Without this, -O0 and -opt-bisect-limit would skip the pass.
  static bool isRequired() { return true; }
};

// It changes only metadata.
struct Follow : PassInfoMixin<Follow> {
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &) {
    coretrace_follow(&F);
    return PreservedAnalyses::all();
  }
};

constexpr char PrepareName[] = "coretrace-prepare";
constexpr char InstrumentName[] = "coretrace-instrument";
using Prepare = RustPass<coretrace_prepare, PrepareName>;
using Instrument = RustPass<coretrace_instrument, InstrumentName>;

void registerPasses(PassBuilder &PB) {
  if (auto *Callbacks = PB.getPassInstrumentationCallbacks())
    Callbacks->registerShouldRunOptionalPassCallback(
        [](StringRef Name, Any) { return coretrace_allows_pass(Name.data(), Name.size()); });
  // The callbacks' trailing parameters differ between LLVM versions.
  PB.registerPipelineStartEPCallback([](ModulePassManager &PM, auto...) { PM.addPass(Prepare()); });
  PB.registerPeepholeEPCallback([](FunctionPassManager &PM, auto...) { PM.addPass(Follow()); });
  PB.registerVectorizerStartEPCallback([](FunctionPassManager &PM, auto...) { PM.addPass(Follow()); });
  PB.registerOptimizerLastEPCallback([](ModulePassManager &PM, auto...) { PM.addPass(Instrument()); });
}

} // namespace

extern "C" __attribute__((visibility("default"))) PassPluginLibraryInfo llvmGetPassPluginInfo() {
  // Another LLVM lays its classes out differently, so nothing of ours may run in it.
  if (unsigned Host = host::major(); Host != LLVM_VERSION_MAJOR)
    host::fail("this CoreTrace plugin is for LLVM %u, but %s loaded it; use clang %u, or the flags "
               "from 'coretrace flags --cflags --clang YOUR-CLANG'",
               LLVM_VERSION_MAJOR, host::Name(Host).Text, LLVM_VERSION_MAJOR);
  return {LLVM_PLUGIN_API_VERSION, "CoreTrace", LLVM_VERSION_STRING, registerPasses};
}

// What `ir::Flow` points to.
#pragma once

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"

struct Flow {
  llvm::DominatorTree Dominators;
  llvm::LoopInfo Loops;
  explicit Flow(llvm::Function &F) : Dominators(F), Loops(Dominators) {}
};

using BlockSink = void (*)(void *List, llvm::BasicBlock *);

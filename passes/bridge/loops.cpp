// Finds and copies loops. `src/ir/bridge.rs` declares these functions.

#include "flow.h"

#include "llvm/IR/Instructions.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

extern "C" {

// The headers of the loops that hold no other.
void ct_innermost_loops(Flow *F, void *List, BlockSink Add) {
  for (Loop *L : F->Loops.getLoopsInPreorder())
    if (L->isInnermost())
      Add(List, L->getHeader());
}

// The header comes first.
void ct_loop_blocks(Flow *F, BasicBlock *Header, void *List, BlockSink Add) {
  for (BasicBlock *B : F->Loops.getLoopFor(Header)->blocks())
    Add(List, B);
}

// Gives the loop a block of its own to be entered from, and has its values leave it through phis.
// Returns that block, or null if there can be none. F stays valid.
BasicBlock *ct_isolate_loop(Flow *F, BasicBlock *Header) {
  Loop *L = F->Loops.getLoopFor(Header);
  if (!L->getLoopPreheader() && !InsertPreheaderForLoop(L, &F->Dominators, &F->Loops, nullptr, false))
    return nullptr;
  formLCSSA(*L, F->Dominators, &F->Loops, nullptr);
  return L->getLoopPreheader();
}

// Copies the blocks of an isolated loop, to be entered from NewEntry, and replaces each with its copy.
void ct_copy_loop(BasicBlock **Blocks, size_t Count, BasicBlock *OldEntry, BasicBlock *NewEntry) {
  ValueToValueMapTy Copies;
  Copies[OldEntry] = NewEntry;
  SmallVector<BasicBlock *, 8> Made;
  for (BasicBlock *B : ArrayRef<BasicBlock *>(Blocks, Count)) {
    Made.push_back(CloneBasicBlock(B, Copies, "", B->getParent()));
    Copies[B] = Made.back();
  }
  remapInstructionsInBlocks(Made, Copies);
  for (size_t I = 0; I < Count; I++) {
    for (BasicBlock *Next : successors(Blocks[I])) {
      if (Copies.count(Next))
        continue;
      for (PHINode &Phi : Next->phis()) {
        Value *Leaving = Phi.getIncomingValueForBlock(Blocks[I]), *Copy = Copies.lookup(Leaving);
        Phi.addIncoming(Copy ? Copy : Leaving, Made[I]);
      }
    }
    Blocks[I] = Made[I];
  }
}

} // extern "C"

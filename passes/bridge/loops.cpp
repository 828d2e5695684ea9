// Finds loops, and copies loops and functions. `src/ir/bridge.rs` declares these functions.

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

// Gives the loop a block of its own to be entered from, and returns that, or null if there can be none.
// F stays valid.
BasicBlock *ct_loop_entry(Flow *F, BasicBlock *Header) {
  Loop *L = F->Loops.getLoopFor(Header);
  BasicBlock *Entry = L->getLoopPreheader();
  return Entry ? Entry : InsertPreheaderForLoop(L, &F->Dominators, &F->Loops, nullptr, false);
}

// Has the loop's values leave it through phis.
void ct_close_loop(Flow *F, BasicBlock *Header) {
  formLCSSA(*F->Loops.getLoopFor(Header), F->Dominators, &F->Loops, nullptr);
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

// Returns null if the linker may choose another body, or if a table may hold the addresses of its labels.
Function *ct_copy_function(Function *F) {
  if (F->isInterposable() || any_of(*F, [](BasicBlock &B) { return B.hasAddressTaken(); }))
    return nullptr;
  ValueToValueMapTy Copies;
  Function *Copy = CloneFunction(F, Copies);
  Copy->setLinkage(GlobalValue::InternalLinkage);
  Copy->setComdat(nullptr);
  return Copy;
}

} // extern "C"

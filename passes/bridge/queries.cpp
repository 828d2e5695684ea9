// What LLVM's C API lacks. These functions answer questions and make single edits; they decide
// nothing. `src/ir/bridge.rs` declares them.

#include "flow.h"

#include "llvm/Analysis/IteratedDominanceFrontier.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

#include <array>

using namespace llvm;

extern "C" {

// The position in this list is the value of `ir::Opcode`. LLVM's own numbers change.
unsigned ct_opcode(const Value *V) {
  using I = Instruction;
  static constexpr unsigned Known[] = {
      I::Load,    I::Store, I::AtomicRMW, I::AtomicCmpXchg, I::Fence,    I::Call,   I::Invoke,
      I::CallBr,  I::Ret,   I::Resume,    I::Alloca,        I::PHI,      I::Select, I::GetElementPtr,
      I::Add,     I::Sub,   I::Mul,       I::Shl,           I::Or,       I::ICmp,   I::PtrToInt,
      I::ZExt,    I::SExt,  I::Trunc,     I::LandingPad,    I::Switch,   I::IndirectBr,
      I::Unreachable, I::IntToPtr, I::And, I::Xor, I::LShr, I::AShr, I::FCmp, I::BitCast,
      I::ExtractValue, I::Freeze, I::UDiv, I::FPToSI, I::ShuffleVector};
  static constexpr auto Positions = [] {
    std::array<unsigned char, I::OtherOpsEnd> Table{};
    for (auto &Position : Table)
      Position = std::size(Known);
    for (size_t Position = 0; Position < std::size(Known); Position++)
      Table[Known[Position]] = Position;
    for (auto Like : {I::SDiv, I::URem, I::SRem})
      Table[Like] = Table[I::UDiv];
    for (auto Like : {I::FPToUI, I::SIToFP, I::UIToFP, I::FPExt, I::FPTrunc})
      Table[Like] = Table[I::FPToSI];
    Table[I::FNeg] = Table[I::FPToSI];
    Table[I::ExtractElement] = Table[I::InsertElement] = Table[I::InsertValue] = Table[I::ShuffleVector];
#if LLVM_VERSION_MAJOR >= 22
    // Both make an integer from an address, which is all that the passes ask.
    Table[I::PtrToAddr] = Table[I::PtrToInt];
#endif
    return Table;
  }();
  // A step over scalable vectors has no length that the passes could compute with.
  if (auto *Step = dyn_cast<GEPOperator>(V); Step && isa<ScalableVectorType>(Step->getSourceElementType()))
    return std::size(Known);
  return Positions[Operator::getOpcode(V)];
}

unsigned ct_raw_opcode(const Instruction *I) { return I->getOpcode(); }

bool ct_is_unchecked(const Instruction *I) { return I->hasMetadata(LLVMContext::MD_nosanitize); }

// Trusts no flag or metadata, which a bug in the program could make false.
uint64_t ct_known_zero_bits(const Value *V, const Module *M) {
  const DataLayout &Layout = M->getDataLayout();
#if LLVM_VERSION_MAJOR >= 21
  KnownBits Known = computeKnownBits(V, Layout, nullptr, nullptr, nullptr, false);
#elif LLVM_VERSION_MAJOR >= 17
  KnownBits Known = computeKnownBits(V, Layout, 0, nullptr, nullptr, nullptr, false);
#else
  KnownBits Known = computeKnownBits(V, Layout, 0, nullptr, nullptr, nullptr, nullptr, false);
#endif
  return Known.zext(64).Zero.getZExtValue();
}

bool ct_is_atomic(const Instruction *I) { return I->isAtomic(); }

bool ct_may_write(const Instruction *I) { return I->mayWriteToMemory(); }

// The text of a statement, or else its constraints.
const char *ct_assembly_part(const InlineAsm *Asm, bool WantsText, size_t *Length) {
  StringRef Part = WantsText ? StringRef(Asm->getAsmString()) : StringRef(Asm->getConstraintString());
  *Length = Part.size();
  return Part.data();
}

bool ct_assembly_is_volatile(const InlineAsm *Asm) { return Asm->hasSideEffects(); }

bool ct_is_volatile(const Instruction *I) { return I->isVolatile(); }

void ct_make_volatile(Instruction *I) {
  if (auto *Load = dyn_cast<LoadInst>(I))
    Load->setVolatile(true);
  else if (auto *Store = dyn_cast<StoreInst>(I))
    Store->setVolatile(true);
  else if (auto *Memory = dyn_cast<MemIntrinsic>(I))
    Memory->setVolatile(ConstantInt::getTrue(I->getContext()));
}

bool ct_is_swift_error(const Value *V) { return V->isSwiftError(); }

bool ct_is_must_tail(const CallBase *Call) { return Call->isMustTailCall(); }

void ct_forbid_tail_call(CallInst *Call) { Call->setTailCallKind(CallInst::TCK_NoTail); }

void ct_move_before(Instruction *I, Instruction *Position) {
  I->moveBefore(*Position->getParent(), Position->getIterator());
}

BasicBlock *ct_split_before(Instruction *I) { return I->getParent()->splitBasicBlock(I); }

// The block that runs when, and only when, the call returns normally.
BasicBlock *ct_own_normal_destination(InvokeInst *Invoke) {
  SplitCriticalEdge(Invoke, 0);
  return Invoke->getNormalDest();
}

// Replaces Call with an invoke, and erases it.
void ct_unwind_to(CallInst *Call, BasicBlock *Pad) { changeToInvokeAndSplitBasicBlock(Call, Pad); }

void ct_keep_globals(Module *M, GlobalValue **Globals, size_t Count, bool FromLinker) {
  (FromLinker ? appendToUsed : appendToCompilerUsed)(*M, ArrayRef<GlobalValue *>(Globals, Count));
}

// Whether something other than its type and its section attribute decides where or how the variable is
// laid out.
bool ct_has_special_placement(const GlobalVariable *G) {
  return G->hasImplicitSection() || G->isExternallyInitialized() ||
         (G->hasComdat() && G->getComdat()->getSelectionKind() != Comdat::Any);
}

bool ct_is_no_sanitize_global(const GlobalVariable *G) {
  return G->hasSanitizerMetadata() && G->getSanitizerMetadata().NoAddress;
}

bool ct_is_dynamically_initialized(const GlobalVariable *G) {
  return G->hasSanitizerMetadata() && G->getSanitizerMetadata().IsDynInit;
}

uint64_t ct_global_alignment(const GlobalVariable *G) {
  return G->getParent()->getDataLayout().getPreferredAlign(G).value();
}

// Replaces Old with the part of Storage at Offset, under the same symbol, and erases it.
void ct_embed_global(GlobalVariable *Old, GlobalVariable *Storage, unsigned Offset) {
  LLVMContext &Context = Old->getContext();
  Storage->copyAttributesFrom(Old);
  Storage->setVisibility(GlobalValue::DefaultVisibility);
  Storage->setLinkage(GlobalValue::PrivateLinkage);
  Storage->setUnnamedAddr(GlobalValue::UnnamedAddr::None);
  Storage->setConstant(Old->isConstant());
  // Link-time optimization cannot tell that a group has lost when its leader is an alias. Outside the
  // group every copy of the storage stays, and the weak alias still chooses one.
  Storage->setComdat(Old->hasLocalLinkage() ? Old->getComdat() : nullptr);
  Storage->copyMetadata(Old, Offset);
  Constant *Address = ConstantExpr::getInBoundsGetElementPtr(Type::getInt8Ty(Context), Storage,
                                                             ConstantInt::get(Type::getInt64Ty(Context), Offset));
  GlobalAlias *Alias = GlobalAlias::create(Old->getValueType(), 0, Old->getLinkage(), "", Address, Old->getParent());
  Alias->setVisibility(Old->getVisibility());
  Alias->setDSOLocal(Old->isDSOLocal());
  Alias->setThreadLocalMode(Old->getThreadLocalMode());
  Alias->takeName(Old);
  Old->replaceAllUsesWith(Alias);
  Old->eraseFromParent();
}

// Has the linker keep Record exactly when it keeps Storage.
void ct_associate(GlobalVariable *Record, GlobalVariable *Storage) {
  if (Storage->hasComdat())
    Record->setComdat(Storage->getComdat());
  else
    Record->setMetadata(LLVMContext::MD_associated, MDNode::get(Record->getContext(), ValueAsMetadata::get(Storage)));
}

void ct_add_constructor(Module *M, Function *F, int Priority) { appendToGlobalCtors(*M, F, Priority); }

void ct_add_destructor(Module *M, Function *F, int Priority) { appendToGlobalDtors(*M, F, Priority); }

void ct_emit_error(Module *M, const char *Message, size_t Length) {
  M->getContext().emitError(StringRef(Message, Length));
}

Flow *ct_flow_new(Function *F) { return new Flow(*F); }

void ct_flow_delete(Flow *F) { delete F; }

void ct_dominator_children(Flow *F, BasicBlock *B, void *List, BlockSink Add) {
  for (DomTreeNode *Child : *F->Dominators.getNode(B))
    Add(List, Child->getBlock());
}

void ct_iterated_frontier(Flow *F, BasicBlock **Blocks, size_t Count, void *List, BlockSink Add) {
  SmallPtrSet<BasicBlock *, 32> Defining(Blocks, Blocks + Count);
  ForwardIDFCalculator Calculator(F->Dominators);
  Calculator.setDefiningBlocks(Defining);
  SmallVector<BasicBlock *, 32> Frontier;
  Calculator.calculate(Frontier);
  for (BasicBlock *B : Frontier)
    Add(List, B);
}

bool ct_dominates(Flow *F, BasicBlock *A, BasicBlock *B) { return F->Dominators.dominates(A, B); }

// The immediate dominator of the header of B's innermost loop, or null outside loops.
BasicBlock *ct_before_loop(Flow *F, BasicBlock *B) {
  Loop *L = F->Loops.getLoopFor(B);
  return L ? F->Dominators.getNode(L->getHeader())->getIDom()->getBlock() : nullptr;
}

} // extern "C"

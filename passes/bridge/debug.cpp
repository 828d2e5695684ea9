// Debug information that LLVM's C API cannot reach. `src/ir/bridge.rs` declares these functions.

#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

namespace {

bool dereferences(const DIExpression *E) { return E->getNumElements() > 0 && E->getElement(0) == dwarf::DW_OP_deref; }

// A user without a dereference describes a pointer to the storage, not the variable in it.
template <typename List> DIVariable *storedVariable(const List &Users, Value *Storage) {
  for (auto *User : Users) {
#if LLVM_VERSION_MAJOR >= 19
    bool IsAssignment = User->isDbgAssign() && User->getAddress() == Storage;
#else
    auto *Assignment = dyn_cast<DbgAssignIntrinsic>(User);
    bool IsAssignment = Assignment && Assignment->getAddress() == Storage;
#endif
    if (User->isAddressOfVariable() || IsAssignment || dereferences(User->getExpression()))
      return User->getVariable();
  }
  return nullptr;
}

const char *text(StringRef Text, size_t *Length) {
  *Length = Text.size();
  return Text.data();
}

} // namespace

extern "C" {

DIVariable *ct_debug_variable(Value *Storage) {
  if (auto *Global = dyn_cast<GlobalVariable>(Storage)) {
    SmallVector<DIGlobalVariableExpression *, 1> Found;
    Global->getDebugInfo(Found);
    return Found.empty() ? nullptr : Found.front()->getVariable();
  }
#if LLVM_VERSION_MAJOR >= 19
  auto *Wrapped = LocalAsMetadata::getIfExists(Storage);
  return Wrapped ? storedVariable(Wrapped->getAllDbgVariableRecordUsers(), Storage) : nullptr;
#else
  SmallVector<DbgVariableIntrinsic *, 4> Users;
  findDbgUsers(Users, Storage);
  return storedVariable(Users, Storage);
#endif
}

void ct_debug_members(const Module *M, void *List, void (*Add)(void *, const DIType *const *)) {
  DebugInfoFinder Finder;
  Finder.processModule(*M);
  DenseMap<const DIType *, const DIType *> Typedefs;
  for (const DIType *Type : Finder.types())
    if (Type->getTag() == dwarf::DW_TAG_typedef)
      Typedefs.try_emplace(cast<DIDerivedType>(Type)->getBaseType(), Type);
  for (const DIType *Type : Finder.types()) {
    auto *Parent = dyn_cast<DICompositeType>(Type);
    if (!Parent)
      continue;
    const DIType *Typedef = Parent->getName().empty() ? Typedefs.lookup(Parent) : nullptr;
    for (const DINode *Element : Parent->getElements())
      if (Element && Element->getTag() == dwarf::DW_TAG_member) {
        const DIType *Nodes[] = {cast<DIType>(Element), Parent, Typedef ? Typedef : Parent};
        Add(List, Nodes);
      }
  }
}

const char *ct_variable_name(const DIVariable *Variable, size_t *Length) { return text(Variable->getName(), Length); }

const char *ct_function_name(const MDNode *Scope, size_t *Length) {
  const DISubprogram *Function = Scope ? getDISubprogram(Scope) : nullptr;
  return text(Function ? Function->getName() : "", Length);
}

bool ct_is_location_in(const DILocation *Location, const Function *F) {
  return Location->getInlinedAtScope()->getSubprogram() == F->getSubprogram();
}

void ct_describe_as_indirect(Instruction *Alloca, Value *Pointer, int Offset) {
  DIBuilder Builder(*Alloca->getModule(), /*AllowUnresolved=*/false);
  replaceDbgDeclare(Alloca, Pointer, Builder, DIExpression::DerefBefore, Offset);
}

} // extern "C"

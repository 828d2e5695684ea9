//! Global variables and constants.

use std::ffi::CStr;

use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;
use llvm_sys::{LLVMLinkage, LLVMThreadLocalMode, LLVMUnnamedAddr, LLVMVisibility};

use super::module::c_name;
use super::{Function, Module, Type, Value, borrowed, bridge, list};

subclass!(Global: Value);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linkage {
    /// Seen by this module alone.
    Local,
    /// This definition, or an equivalent one, is the program's.
    Exported,
    /// The linker may take a different definition.
    Replaceable,
    /// A declaration, a common symbol, or one of LLVM's own lists.
    Elsewhere,
}

impl Global {
    pub fn content_type(self) -> Type {
        Type(llvm!(LLVMGlobalGetValueType(self.raw())))
    }

    pub fn initializer(self) -> Option<Value> {
        Value::present(llvm!(LLVMGetInitializer(self.raw())))
    }

    pub fn is_constant(self) -> bool {
        llvm!(LLVMIsGlobalConstant(self.raw())) != 0
    }

    /// Whether its address means nothing to the program, so that it may be merged with an equal one.
    pub fn is_mergeable(self) -> bool {
        llvm!(LLVMGetUnnamedAddress(self.raw())) == LLVMUnnamedAddr::LLVMGlobalUnnamedAddr
    }

    /// The bytes of a string that nothing can change or replace.
    pub fn constant_text(self) -> Option<&'static [u8]> {
        let contents = self.initializer()?.raw();
        let is_text = self.is_constant()
            && self.linkage() == Linkage::Local
            && llvm!(
                !LLVMIsAConstantDataArray(contents).is_null()
                    && LLVMIsConstantString(contents) != 0
            );
        is_text.then(|| borrowed(|length: &mut _| llvm!(LLVMGetAsString(contents, length))))
    }

    /// Whether it takes no space in the file.
    pub fn is_zero_filled(self) -> bool {
        let is_zero =
            |contents: Value| llvm!(LLVMIsNull(contents.0) != 0 || LLVMIsUndef(contents.0) != 0);
        !self.is_constant() && self.initializer().is_some_and(is_zero)
    }

    pub fn linkage(self) -> Linkage {
        use LLVMLinkage::*;
        match llvm!(LLVMGetLinkage(self.raw())) {
            _ if self.initializer().is_none() => Linkage::Elsewhere,
            LLVMInternalLinkage | LLVMPrivateLinkage => Linkage::Local,
            LLVMExternalLinkage | LLVMLinkOnceODRLinkage | LLVMWeakODRLinkage => Linkage::Exported,
            LLVMLinkOnceAnyLinkage | LLVMWeakAnyLinkage => Linkage::Replaceable,
            _ => Linkage::Elsewhere,
        }
    }

    /// Whether it is a definition that no other file of its image may repeat.
    pub fn is_strong(self) -> bool {
        self.initializer().is_some()
            && llvm!(LLVMGetLinkage(self.raw())) == LLVMLinkage::LLVMExternalLinkage
    }

    /// Whether it is a tentative definition, which the linker merges with the others of its name.
    pub fn is_common(self) -> bool {
        llvm!(LLVMGetLinkage(self.raw())) == LLVMLinkage::LLVMCommonLinkage
    }

    pub fn is_hidden(self) -> bool {
        llvm!(LLVMGetVisibility(self.raw())) == LLVMVisibility::LLVMHiddenVisibility
    }

    pub fn is_thread_local(self) -> bool {
        llvm!(LLVMIsThreadLocal(self.raw())) != 0
    }

    /// Whether it is a thread-local that the loader must find room for in the static TLS block.
    pub fn needs_static_tls(self) -> bool {
        use LLVMThreadLocalMode::*;
        let model = llvm!(LLVMGetThreadLocalMode(self.raw()));
        matches!(model, LLVMInitialExecTLSModel | LLVMLocalExecTLSModel)
    }

    /// The section that its attribute names.
    pub fn section(self) -> Option<&'static [u8]> {
        let name = llvm!(LLVMGetSection(self.raw()));
        (!name.is_null())
            .then(|| llvm!(CStr::from_ptr(name)).to_bytes())
            .filter(|it| !it.is_empty())
    }

    /// Whether the front end says that code initializes it at start-up. An ignore list's `=init` keeps
    /// it from saying so.
    pub fn is_dynamically_initialized(self) -> bool {
        llvm!(bridge::ct_is_dynamically_initialized(self.raw()))
    }

    /// Whether a pragma chose its section, or the like.
    pub fn has_special_placement(self) -> bool {
        llvm!(bridge::ct_has_special_placement(self.raw()))
    }

    pub fn is_no_sanitize(self) -> bool {
        llvm!(bridge::ct_is_no_sanitize_global(self.raw()))
    }

    pub fn alignment(self) -> u64 {
        llvm!(bridge::ct_global_alignment(self.raw()))
    }

    pub fn with_alignment(self, bytes: u64) -> Global {
        llvm!(LLVMSetAlignment(self.raw(), bytes as u32));
        self
    }

    pub fn with_contents(self, contents: Value) -> Global {
        assert!(contents.ty() == self.content_type());
        llvm!(LLVMSetInitializer(self.raw(), contents.0));
        self
    }

    pub fn writable(self) -> Global {
        llvm!(LLVMSetGlobalConstant(self.raw(), 0));
        self
    }

    /// For a variable of the runtime, which is always in the static TLS block.
    pub fn read_only(self) -> Global {
        llvm!(LLVMSetGlobalConstant(self.raw(), 1));
        self
    }

    pub fn erase(self) {
        llvm!(LLVMDeleteGlobal(self.raw()));
    }

    pub fn thread_local(self) -> Global {
        llvm!(LLVMSetThreadLocalMode(self.raw(), LLVMThreadLocalMode::LLVMInitialExecTLSModel));
        self
    }

    /// For a symbol that is null if nothing defines it.
    pub fn optional(self) -> Global {
        llvm!(LLVMSetLinkage(self.raw(), LLVMLinkage::LLVMExternalWeakLinkage));
        self
    }

    /// For a symbol of the image being linked, which is null if that has none.
    pub fn optional_and_local(self) -> Global {
        // In the other order, LLVM would address it as one that is surely defined.
        llvm!(LLVMSetVisibility(self.optional().raw(), LLVMVisibility::LLVMHiddenVisibility));
        self
    }

    /// Makes it a zero that is as visible as `symbol`, and that other files may define too.
    pub fn define_beside(self, symbol: Value) {
        llvm!(LLVMSetLinkage(self.raw(), LLVMLinkage::LLVMWeakAnyLinkage));
        llvm!(LLVMSetVisibility(self.raw(), LLVMGetVisibility(symbol.0)));
        self.with_contents(self.content_type().zero());
    }

    /// Makes this variable the part of `storage` at `offset`, under the same symbol, and erases it.
    pub fn embed_in(self, storage: Global, offset: u32) {
        llvm!(bridge::ct_embed_global(self.raw(), storage.raw(), offset));
    }

    pub fn in_section(self, section: &str) -> Global {
        llvm!(LLVMSetSection(self.raw(), c_name(section).as_ptr()));
        self
    }

    /// Has the linker put this in `section` exactly when it keeps `storage`.
    pub fn accompany(self, storage: Global, section: &str) {
        llvm!(bridge::ct_associate(self.in_section(section).raw(), storage.raw()));
    }
}

impl Module {
    pub fn globals(self) -> impl Iterator<Item = Global> {
        list(llvm!(LLVMGetFirstGlobal(self.0)), LLVMGetNextGlobal)
            .map(|global| Global(Value(global)))
    }

    pub fn aliases(self) -> impl Iterator<Item = Value> {
        list(llvm!(LLVMGetFirstGlobalAlias(self.0)), LLVMGetNextGlobalAlias).map(Value)
    }

    /// Whether other files can call this defined function or alias without a copy of their own.
    pub fn exports(self, symbol: Value) -> bool {
        use LLVMLinkage::*;
        assert!(symbol.is_alias() || symbol.as_function().is_some());
        matches!(llvm!(LLVMGetLinkage(symbol.0)), LLVMExternalLinkage | LLVMWeakAnyLinkage)
    }

    /// Whether the linker or the loader may bind this function or alias to one that acts otherwise.
    pub fn may_replace(self, symbol: Value) -> bool {
        use LLVMLinkage::*;
        assert!(symbol.is_alias() || symbol.as_function().is_some());
        match llvm!(LLVMGetLinkage(symbol.0)) {
            LLVMInternalLinkage | LLVMPrivateLinkage => false,
            LLVMLinkOnceODRLinkage | LLVMWeakODRLinkage => false,
            LLVMExternalLinkage => {
                llvm!(LLVMGetVisibility(symbol.0)) == LLVMVisibility::LLVMDefaultVisibility
                    && self.may_be_shared()
            }
            _ => true,
        }
    }

    /// Whether the code is compiled so that it can go in a shared library.
    pub fn may_be_shared(self) -> bool {
        let has_flag =
            |key: &str| !llvm!(LLVMGetModuleFlag(self.0, key.as_ptr().cast(), key.len())).is_null();
        has_flag("PIC Level") && !has_flag("PIE Level")
    }

    /// The functions that run when the image is loaded.
    pub fn constructors(self) -> Vec<Function> {
        let list = Value::present(llvm!(LLVMGetNamedGlobal(self.0, c"llvm.global_ctors".as_ptr())));
        let entries = list.and_then(|list| Global(list).initializer()).into_iter();
        let entries = entries.flat_map(Value::operands);
        entries.filter_map(|entry| entry.operands().nth(1)?.as_function()).collect()
    }

    pub fn alias(self, name: &str) -> Option<Value> {
        Value::present(llvm!(LLVMGetNamedGlobalAlias(self.0, name.as_ptr().cast(), name.len())))
    }

    /// The global of this name, declared now if the module has none.
    pub fn declare_global(self, name: &str, ty: Type) -> Global {
        let name = c_name(name);
        let existing = Value::present(llvm!(LLVMGetNamedGlobal(self.0, name.as_ptr())));
        Global(existing.unwrap_or_else(|| Value(llvm!(LLVMAddGlobal(self.0, ty.0, name.as_ptr())))))
    }

    /// Adds private read-only data, which still needs its contents.
    pub fn add_constant(self, name: &str, ty: Type) -> Global {
        let global = llvm!(LLVMAddGlobal(self.0, ty.0, c_name(name).as_ptr()));
        llvm!(LLVMSetGlobalConstant(global, 1));
        llvm!(LLVMSetLinkage(global, LLVMLinkage::LLVMPrivateLinkage));
        Global(Value(global))
    }

    /// Adds a NUL-terminated string, and returns its address.
    pub fn add_string(self, text: &[u8]) -> Value {
        let contents = self.constant_bytes(&[text, b"\0"].concat());
        let global = self.add_constant("coretrace.text", contents.ty()).with_contents(contents);
        llvm!(LLVMSetUnnamedAddress(global.raw(), LLVMUnnamedAddr::LLVMGlobalUnnamedAddr));
        *global.with_alignment(1)
    }

    /// Keeps the optimizer, but not the linker, from deleting these.
    pub fn keep_globals(self, globals: &[Global]) {
        llvm!(bridge::ct_keep_globals(self.0, raw_list(globals).as_ptr(), globals.len(), false));
    }

    /// Keeps the linker from deleting them too.
    pub fn retain_globals(self, globals: &[Global]) {
        llvm!(bridge::ct_keep_globals(self.0, raw_list(globals).as_ptr(), globals.len(), true));
    }

    pub fn constant_bytes(self, bytes: &[u8]) -> Value {
        let (start, length) = (bytes.as_ptr().cast(), bytes.len() as u32);
        #[expect(deprecated, reason = "LLVM 16 lacks its successor")]
        Value(llvm!(LLVMConstStringInContext(self.context(), start, length, 1)))
    }

    /// A struct with no padding between its members.
    pub fn constant_struct(self, members: &[Value]) -> Value {
        let (list, count) = (members.as_ptr().cast_mut().cast(), members.len() as u32);
        Value(llvm!(LLVMConstStructInContext(self.context(), list, count, 1)))
    }

    /// `to + offset - from`, which the linker works out.
    pub fn constant_distance(self, from: Global, to: Global, offset: u64) -> Value {
        let word = self.int_type(64);
        let [from, to] = [from, to].map(|global| llvm!(LLVMConstPtrToInt(global.raw(), word.0)));
        Value(llvm!(LLVMConstAdd(LLVMConstSub(to, from), word.constant(offset).0)))
    }
}

fn raw_list(globals: &[Global]) -> Vec<LLVMValueRef> {
    globals.iter().map(|global| global.raw()).collect()
}

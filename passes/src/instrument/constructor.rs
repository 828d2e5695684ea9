//! The functions through which a checked object file introduces itself to the runtime.

use coretrace_abi::options::Switch;
use coretrace_abi::symbols::{ABI_VERSION, UNLOAD};
use coretrace_abi::variable::GLOBALS_SECTION;

use crate::backend::runtime;
use crate::ir::{Builder, Function, Module, Place, Type, Value};
use crate::settings::Settings;

/// Before every constructor of the program, whose priorities start at 101, and after its destructors.
const PRIORITY: i32 = 1;

/// A linker that misses the ABI symbol names the function that calls it, so this is our message.
const CONSTRUCTOR: &str = "coretrace.checked_code_needs_libcoretrace_rt_of_the_same_abi_version";

/// A hook, and a function that computes its arguments.
type HookCall = (&'static str, Box<dyn Fn(&Builder) -> Vec<Value>>);

/// The calls that the constructor and the destructor make after their first.
#[derive(Default)]
pub struct HookCalls {
    at_load: Vec<HookCall>,
    at_unload: Vec<HookCall>,
}

impl HookCalls {
    pub fn at_load(
        &mut self,
        hook: &'static str,
        arguments: impl Fn(&Builder) -> Vec<Value> + 'static,
    ) {
        self.at_load.push((hook, Box::new(arguments)));
    }

    pub fn at_unload(
        &mut self,
        hook: &'static str,
        arguments: impl Fn(&Builder) -> Vec<Value> + 'static,
    ) {
        self.at_unload.push((hook, Box::new(arguments)));
    }
}

pub fn add(module: Module, settings: &Settings, calls: HookCalls) {
    let mut options = settings.options.clone();
    options.set(Switch::UnoptimizedHeaders, has_unoptimized_headers(module, settings));
    options.set(Switch::NoFramePointers, lacks_frame_pointers(module));
    let options = module.add_string(options.to_string().as_bytes());
    let [first, end] = section_bounds(module, GLOBALS_SECTION);
    let calling = |name, hook, others: Vec<HookCall>| {
        add_function(module, name, |builder| {
            runtime::call(builder, hook, module.void_type(), &[options, first, end]);
            for (hook, arguments) in others {
                runtime::call(builder, hook, module.void_type(), &arguments(builder));
            }
        })
    };
    module.add_constructor(calling(CONSTRUCTOR, ABI_VERSION, calls.at_load), PRIORITY);
    module.add_destructor(calling("coretrace.unload", UNLOAD, calls.at_unload), PRIORITY);
}

/// The start and end of a section in the image being linked. Both are null if that has none.
pub fn section_bounds(module: Module, section: &str) -> [Value; 2] {
    ["__start_", "__stop_"].map(|edge| {
        *module.declare_global(&format!("{edge}{section}"), module.int_type(8)).optional_and_local()
    })
}

fn has_unoptimized_headers(module: Module, settings: &Settings) -> bool {
    let mut unoptimized = module.defined_functions().filter(|function| function.has("optnone"));
    unoptimized.any(|function| !settings.is_user_code(function.file().as_deref()))
}

/// The flag applies to a whole file. Functions that the compiler makes up may ignore it.
fn lacks_frame_pointers(module: Module) -> bool {
    let functions = || module.defined_functions().filter(|function| !function.has("naked"));
    functions().next().is_some() && !functions().any(runtime::keeps_frame_pointer)
}

/// Adds a function that is fit to be a constructor or a destructor.
pub fn add_function(module: Module, name: &str, body: impl FnOnce(&Builder)) -> Function {
    let function = module.add_function(name, Type::function(module.void_type(), &[]));
    function.make_internal();
    // A fuzzer would list it among the program's functions.
    for attribute in ["nounwind", "nosanitize_coverage"] {
        function.attributes(Place::Function).add(attribute);
    }
    // The loader calls it through a pointer. Later versions of LLVM want this said of each function.
    if module.has_flag("branch-target-enforcement") {
        function.attributes(Place::Function).set_text("branch-target-enforcement", "true");
    }
    let builder = Builder::at_end(function.append_block());
    body(&builder);
    builder.return_void();
    function
}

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

pub fn add(module: Module, settings: &Settings) {
    let mut options = settings.options.clone();
    options.set(Switch::UnoptimizedHeaders, has_unoptimized_headers(module, settings));
    options.set(Switch::NoFramePointers, lacks_frame_pointers(module));
    let options = module.add_string(options.to_string().as_bytes());
    let [first, end] = ["__start_", "__stop_"].map(|edge| {
        module
            .declare_global(&format!("{edge}{GLOBALS_SECTION}"), module.int_type(8))
            .optional_and_local()
    });
    let arguments = [options, *first, *end];
    module.add_constructor(calling(module, CONSTRUCTOR, ABI_VERSION, &arguments), PRIORITY);
    module.add_destructor(calling(module, "coretrace.unload", UNLOAD, &arguments), PRIORITY);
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

fn calling(module: Module, name: &str, hook: &str, arguments: &[Value]) -> Function {
    let function = module.add_function(name, Type::function(module.void_type(), &[]));
    function.make_internal();
    // A fuzzer would list it among the program's functions.
    for attribute in ["nounwind", "nosanitize_coverage"] {
        function.attributes(Place::Function).add(attribute);
    }
    let builder = Builder::at_end(function.append_block());
    runtime::call(&builder, hook, module.void_type(), arguments);
    builder.return_void();
    function
}

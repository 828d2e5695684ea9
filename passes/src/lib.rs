//! The pass plugin. Each layer imports only those below it:
//!
//! | Module | Job |
//! |---|---|
//! | `entry` | The functions that LLVM calls, through `bridge/plugin.cpp` |
//! | `pipeline` | The order of the steps |
//! | `instrument` | The transforms, which decide where checks go and rewrite the module |
//! | `backend` | The code of one check, as portable IR or as a target's own assembly |
//! | `analysis` | Facts about the program, found without adding or removing an instruction |
//! | `settings` | The options of this compilation |
//! | `ir` | Safe access to LLVM's IR |
#![deny(unsafe_code)]

mod analysis;
mod backend;
#[expect(unsafe_code)]
mod entry;
mod instrument;
#[expect(unsafe_code)]
mod ir;
mod pipeline;
mod settings;

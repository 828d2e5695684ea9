//! Which tool the runtime stands in for. Only the settings ask, since a mode is just a set of defaults.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The program was built with `--instrument` alone.
    Original,
    /// The program was built with `-fsanitize=address`.
    Address,
    /// The program was built with `-fsanitize=leak` alone.
    Leak,
}

/// The link decides, since the settings are needed before any object's constructor has run.
pub fn chosen() -> Mode {
    if is_defined!("__coretrace_address_mode") {
        Mode::Address
    } else if is_defined!("__coretrace_leak_mode") {
        Mode::Leak
    } else {
        Mode::Original
    }
}

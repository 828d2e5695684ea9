//! What a compiler's name says: `aarch64-linux-gnu-g++-12` compiles C++, for another machine.

/// The part of a name that follows the target.
const C_DRIVERS: &[&str] = &["cc", "gcc", "clang"];
const CXX_DRIVER_ENDINGS: &[&str] = &["++", "cxx", "icpx", "icpc"];

/// How targets start. Other prefixes, such as `afl-` and `musl-`, name wrappers.
#[rustfmt::skip]
const ARCHITECTURES: &[&str] = &[
    "aarch64", "arm", "avr", "i386", "i486", "i586", "i686", "loongarch", "m68k", "mips", "msp430",
    "powerpc", "ppc", "riscv", "s390x", "sparc", "thumb", "wasm", "x86_64",
];

#[derive(Default)]
pub struct Compiler {
    /// It reads `.c` files as C++.
    pub is_cxx: bool,
    pub target: Option<String>,
}

impl Compiler {
    /// Returns the compiler and the words after it. Whatever precedes the compiler is taken for a
    /// launcher.
    pub fn split(words: &[String]) -> (Compiler, &[String]) {
        let words = after_env(words);
        let mut before_flags = words.iter().take_while(|word| !word.starts_with('-')).enumerate();
        match before_flags.find_map(|(at, word)| Some((Compiler::named(word)?, at))) {
            Some((compiler, at)) => (compiler, &words[at + 1..]),
            None => (Compiler::default(), words.get(1..).unwrap_or_default()),
        }
    }

    fn named(word: &str) -> Option<Compiler> {
        if word.contains('=') {
            return None;
        }
        let parts: Vec<_> = file_name(word).split('-').collect();
        let is_cxx = |part: &str| CXX_DRIVER_ENDINGS.iter().any(|ending| part.ends_with(ending));
        let driver = parts.iter().position(|part| C_DRIVERS.contains(part) || is_cxx(part))?;
        let prefix = parts[..driver].join("-");
        let is_target = ARCHITECTURES.iter().any(|start| prefix.starts_with(start));
        Some(Compiler { is_cxx: is_cxx(parts[driver]), target: is_target.then_some(prefix) })
    }
}

/// `env` is the one launcher whose options look like a compiler's.
fn after_env(words: &[String]) -> &[String] {
    let mut rest = match words {
        [first, rest @ ..] if file_name(first) == "env" => rest,
        _ => return words,
    };
    loop {
        rest = match rest {
            [option, _, rest @ ..] if option == "-u" || option == "--unset" => rest,
            [option, rest @ ..] if option.starts_with('-') => rest,
            _ => return rest,
        }
    }
}

fn file_name(word: &str) -> &str {
    word.rsplit_once('/').map_or(word, |(_, name)| name)
}

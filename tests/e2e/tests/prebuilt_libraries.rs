//! Libraries whose headers change their ABI for AddressSanitizer, against their unchecked builds.

use anyhow::{Result, ensure};
use coretrace_e2e::terminal::Terminal;

const PRELUDE: &str = "#include <absl/container/btree_set.h>
#include <absl/container/fixed_array.h>
#include <absl/container/flat_hash_map.h>
#include <sanitizer/asan_interface.h>
struct Shared {
    absl::btree_set<int> set;
    absl::FixedArray<int, 4> array{1, 2, 3};
    absl::flat_hash_map<int, int> map;
};
size_t fill(Shared &);
";

const UNCHECKED: &str = "#include \"shared.h\"
size_t fill(Shared &shared) {
    for (int i = 0; i < 100; i++) shared.set.insert(i), shared.map[i] = shared.array[2];
    return sizeof shared + sizeof shared.set.begin();
}
";

/// Reads poisoned memory on line 12, which takes the program's own annotations.
const CHECKED: &str = "#include \"shared.h\"
ABSL_ATTRIBUTE_NO_SANITIZE_ADDRESS static char peek(volatile char *at) { return *at; }
int main(int count, char **) {
    Shared shared;
    if (fill(shared) != sizeof shared + sizeof shared.set.begin()) return 1;
    for (int key : shared.set) if (shared.map.at(key) != 3) return 2;
    static char *pool = new char[16]();
#if __has_feature(address_sanitizer)
    __asan_poison_memory_region(pool + 8, 8);
#endif
    peek(pool + 8);
    return pool[6 + count];
}
";

#[test]
fn abseils_containers_cross_to_unchecked_code() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("shared.h", PRELUDE)?;
    terminal.write("plain.cpp", UNCHECKED)?;
    terminal.write("main.cpp", CHECKED)?;
    terminal.succeed("coretrace-cxx -std=c++17 -w -c plain.cpp")?;
    let rest = "-std=c++17 -w main.cpp plain.o $(pkg-config --libs absl_flat_hash_map absl_btree)";
    for compiler in [
        "coretrace-cxx --instrument -O0",
        "coretrace-cxx --instrument -O2",
        "\"$CT_CLANG\" --driver-mode=g++ $(coretrace flags --cflags --ldflags)",
    ] {
        terminal.succeed_silently(&format!("{compiler} {rest}; CT_LEAKS=off ./a.out"))?;
        terminal.expect_report("./a.out bug", "use-after-poison", "main.cpp:12")?;
    }
    Ok(())
}

/// Each stand-in tests the feature as the library's header does, and has a line for what then changes.
#[test]
fn each_wrapper_undoes_its_librarys_test() -> Result<()> {
    let terminal = Terminal::newest()?;
    let define = |name| {
        format!("#pragma once\n#if __has_feature(address_sanitizer)\n#define {name}\n#endif\n")
    };
    let test = |name| format!("#ifdef {name}\nchanged();\n#endif\n");
    terminal.succeed("mkdir -p google/protobuf grpc/support grpc/impl/codegen llvm/Support")?;
    terminal.write("google/protobuf/port_def.inc", &define("PROTOBUF_ASAN"))?;
    terminal.write("grpc/support/port_platform.h", &define("GRPC_ASAN_ENABLED"))?;
    terminal.write("llvm/Support/Compiler.h", "")?;
    let mut source = format!("#include <google/protobuf/port_def.inc>\n{}", test("PROTOBUF_ASAN"));
    let poison = "__asan_poison_memory_region(changed(), 1);\n".to_owned();
    for (header, text) in [
        ("grpc/support/sync_posix.h", &test("GRPC_ASAN_ENABLED")),
        ("grpc/impl/codegen/sync_posix.h", &test("GRPC_ASAN_ENABLED")),
        ("llvm/Support/Allocator.h", &poison),
        ("llvm/Support/Recycler.h", &poison),
        ("llvm/Support/ArrayRecycler.h", &poison),
    ] {
        terminal.write(header, text)?;
        source += &format!("#include <{header}>\n");
    }
    terminal.write("user.cpp", &(source + &test("GRPC_ASAN_ENABLED") + &poison))?;
    for (flag, expected) in [("", 2), ("-DCORETRACE_SANITIZER_ABI", 8)] {
        let command =
            format!("coretrace-cxx --instrument -pedantic -Werror -I. {flag} -E user.cpp");
        let output = terminal.succeed(&command)?;
        ensure!(output.matches("changed()").count() == expected, "{command}:\n{output}");
    }
    Ok(())
}

#[test]
fn the_wrappers_draw_no_warning() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("main.cpp", "#include <absl/base/attributes.h>\n")?;
    terminal.succeed_silently("coretrace-cxx --instrument -Wpedantic -Werror -c main.cpp")
}

//! Units that use C++20 modules.

use anyhow::Result;
use coretrace_e2e::status::{CLEAN, FINDINGS, INCOMPLETE};
use coretrace_e2e::terminal::expect;

use crate::project::{ANALYZE, assert_has, project, write_database};

const BUILD: &str = "$CT_CLANG -std=c++20 -fwrapv --precompile shapes.cppm -o shapes.pcm";

#[test]
fn what_an_interface_exports_is_analyzed_and_fixed() -> Result<()> {
    let interface = "export module shapes;
#define EXPORT export
#define BEGIN export {
#define END }
export struct A { virtual void f(); };
export { struct B : A { void f(); }; }
export namespace n { struct C : A { void f(); }; }
namespace n { EXPORT struct D : A { void f(); }; }
BEGIN
struct E : A { void f(); };
END
struct F : A { void f(); };
";
    let terminal = project(&[("shapes.cppm", interface)])?;
    write_database(&terminal, "-std=c++20", &["shapes.cppm"])?;
    let report = expect(&terminal, ANALYZE, FINDINGS).stdout;
    assert_has(&report, &["cppm:6:30", "'C::f'", "'D::f'", "'E::f'", "'F::f'"]);
    expect(&terminal, &format!("{ANALYZE} --fix"), CLEAN);
    let fixed = interface.replace("A { void f()", "A { void f() override");
    assert_eq!(terminal.read("shapes.cppm")?, fixed);
    Ok(())
}

#[test]
fn an_importer_follows_the_built_module_or_says_why_it_cannot() -> Result<()> {
    let interface = "export module shapes;\nexport struct A { virtual void f(); };\n";
    let terminal = project(&[
        ("shapes.cppm", interface),
        ("a.cpp", "import shapes;\nstruct B : A { void f(); };\n"),
    ])?;
    write_database(&terminal, "-std=c++20 -fwrapv @a.o.modmap", &["a.cpp"])?;
    let analyze = format!("{ANALYZE} --cache-dir cache");
    let fails_with = |advice| {
        let outcome = expect(&terminal, &analyze, INCOMPLETE);
        assert_has(&(outcome.stdout + &outcome.stderr), &[advice]);
    };
    fails_with("the command names no built file for this module");
    terminal.write("a.o.modmap", "-fmodule-file=shapes=shapes.pcm\n")?;
    fails_with("the module is not built");
    terminal.write("shapes.pcm", "\x7fELF, as GCC's are")?;
    fails_with("only the modules that clang builds");

    terminal.succeed(BUILD)?;
    assert_has(&expect(&terminal, &analyze, FINDINGS).stdout, &["a.cpp:2:"]);
    terminal.write("shapes.cppm", &interface.replace("virtual ", ""))?;
    terminal.succeed(BUILD)?;
    expect(&terminal, &analyze, CLEAN);
    Ok(())
}

//! Checked libraries in programs built without CoreTrace, chiefly extensions in stock Python, and
//! other processes whose heap is not ours.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use coretrace_abi::layout;
use coretrace_e2e::project::{HOST, Project};
use coretrace_e2e::run::{self, Outcome};
use coretrace_e2e::terminal::{self, Terminal};

/// The system's own, rather than whichever is first on `PATH`.
const PYTHON: &str = "/usr/bin/python3";

/// Both C and C++. Each function writes at the index that it is given.
const EXTENSION: &str = r#"#include <Python.h>
#ifdef __cplusplus
#include <stdexcept>
#include <string>
#include <vector>
static std::string name(100, 'x');
#define NEW(size) new char[size]
#define DELETE(block) delete[] block
#else
#define NEW(size) (char *)malloc(size)
#define DELETE(block) free(block)
#endif
#define FUNCTION(name, ...) static PyObject *name(PyObject *self, PyObject *argument) { \
    long index = PyLong_AsLong(argument); __VA_ARGS__; Py_RETURN_NONE; }
static char table[8];
FUNCTION(on_heap, char *block = NEW(8); block[index] = 1; DELETE(block))
FUNCTION(on_stack, char local[8]; local[index] = 1)
FUNCTION(on_global, table[index] = 1)
FUNCTION(after_free, char *block = NEW(8); DELETE(block); if (index > 7) block[0] = 1)
FUNCTION(lose, if (index > 7) *NEW(4321) = 1)
static PyObject *work(PyObject *self, PyObject *count) {
    PyObject *list = PyList_New(0);
    char *text = strdup("made by the C library");
    for (long i = 0; i < PyLong_AsLong(count); i++) {
        PyObject *item = PyBytes_FromStringAndSize(NULL, 600 + i);
        strcpy(PyBytes_AS_STRING(item), text);
        PyList_Append(list, item);
        Py_DECREF(item);
    }
    free(text);
#ifdef __cplusplus
    try { std::vector<std::string>(3, name).at(3); abort(); } catch (std::out_of_range &) {}
    try { std::vector<char> huge(1ul << 60); abort(); } catch (std::bad_alloc &) {}
#endif
    return list;
}
#define METHOD(name) {#name, name, METH_O, NULL}
static PyMethodDef methods[] = {METHOD(on_heap), METHOD(on_stack), METHOD(on_global),
                                METHOD(after_free), METHOD(lose), METHOD(work), {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "checked", NULL, -1, methods};
PyMODINIT_FUNC PyInit_checked(void) { return PyModule_Create(&module); }
"#;

/// One thread is older than the extension, and the runtime.
const INNOCENT: &str = "
import concurrent.futures, os, sys
pool = concurrent.futures.ThreadPoolExecutor(2)
pool.submit(int).result()
import checked
def use(_):
    for name in ['on_heap', 'on_stack', 'on_global', 'after_free', 'lose']:
        getattr(checked, name)(7)
    return checked.work(50)
sys.kept = list(pool.map(use, range(8))) + [use(0)]
pool.shutdown()
if os.fork() == 0:
    use(0)
    sys.exit()
print(len(sys.kept), os.wait()[1])";

fn extension(compiler: &str) -> Result<Project> {
    let project = Project::moved()?;
    fs::write(project.path("checked.c"), EXTENSION)?;
    let build = format!(
        "{compiler} $({PYTHON}-config --includes) -fPIC -shared checked.c -o checked.so \
         $(coretrace flags --cflags --ldflags)"
    );
    run::succeed(&mut project.shell(&build))?;
    Ok(project)
}

fn python(project: &Project, variables: &str, program: &str) -> Result<Outcome> {
    let script = format!("ulimit -c 0; {variables} exec {PYTHON} -c \"$0\"");
    run::outcome(project.shell(&script).arg(program))
}

fn expect(project: &Project, variables: &str, function: &str, parts: &[&str]) -> Result<()> {
    let program = format!("import checked; checked.{function}(8)");
    let Outcome { stderr, .. } = python(project, variables, &program)?;
    ensure!(parts.iter().all(|part| stderr.contains(part)), "{function}:\n{stderr}");
    Ok(())
}

fn serves(compiler: &str) -> Result<()> {
    let project = extension(compiler)?;
    let Outcome { status, stdout, stderr } = python(&project, "", INNOCENT)?;
    ensure!(status == 0 && stdout == "9 0\n" && stderr.lines().count() == 1, "{stdout}{stderr}");
    ensure!(stderr.contains("heap checks are off"), "{stderr}");
    // The advice is followed to the letter.
    let preload = stderr.trim_end().split_once("run it with ").context("no advice")?.1;

    for variables in [preload, &format!("PYTHONMALLOC=malloc {preload}")] {
        let Outcome { status, stdout, stderr } = python(&project, variables, INNOCENT)?;
        ensure!(status == 0 && stdout == "9 0\n" && stderr.is_empty(), "{stdout}{stderr}");
    }
    for variables in ["", preload] {
        expect(&project, variables, "on_stack", &["stack-buffer-overflow", "access=checked.c:17"])?;
        expect(&project, variables, "on_global", &["global-buffer-overflow", "=checked.c:18"])?;
    }
    expect(&project, preload, "on_heap", &["heap-buffer-overflow", "access=checked.c:16"])?;
    expect(&project, preload, "after_free", &["heap-use-after-free", "access=checked.c:19"])?;
    expect(&project, preload, "lose", &["count=1\n", "size=4321 alloc_site=checked.c:20"])
}

#[test]
fn a_c_extension_runs_and_is_checked() -> Result<()> {
    serves("$CC")
}

#[test]
fn a_cxx_extension_runs_and_is_checked() -> Result<()> {
    serves("$CXX -x c++")
}

/// Python has such stubs for `malloc` and `free` only.
#[test]
fn a_host_with_import_stubs_for_the_whole_allocator_keeps_it() -> Result<()> {
    let project = Project::newest()?;
    let stubs = "#include <stdlib.h>
        void *pick(int n) { return n > 2 ? (void *)malloc : n > 1 ? (void *)calloc : n ? (void *)realloc : free; }";
    fs::write(project.path("host.c"), format!("{HOST}{stubs}"))?;
    project.shim("--instrument -shared -fPIC main.c -o checked.so")?;
    project.shim("-fno-pic -no-pie host.c")?;
    let Outcome { status, stderr, .. } = run::outcome(&mut project.shell("./a.out"))?;
    ensure!(status == 0 && stderr.contains("heap checks are off"), "{stderr}");
    let preloaded = "ulimit -c 0; LD_LIBRARY_PATH=$0 LD_PRELOAD=libcoretrace_rt.so ./a.out bug";
    let Outcome { stderr, .. } = run::outcome(project.shell(preloaded).arg(project.lib_dir()))?;
    ensure!(stderr.contains("access=main.c:4:") && !stderr.contains("are off"), "{stderr}");
    Ok(())
}

#[test]
fn a_checked_library_in_a_plain_program_finds_the_bug_or_says_why_not() -> Result<()> {
    let project = Project::newest()?;
    fs::write(project.path("empty.c"), "")?;
    project.shim("--instrument -shared -fPIC main.c -o checked.so")?;
    project.shim("empty.c ./checked.so")?;
    let program = || run::program(&project.path("a.out"), "");
    run::succeed(&mut program())?;
    let Outcome { stderr, .. } = run::outcome(program().arg("bug"))?;
    ensure!(stderr.contains("==ct=="), "the heap went unchecked in silence");
    Ok(())
}

#[test]
fn another_allocator_is_named_once_and_makes_the_run_incomplete() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write(
        "other.c",
        "void *__libc_malloc(unsigned long);
         void *malloc(unsigned long size) { return __libc_malloc(size); }",
    )?;
    terminal.succeed(
        "coretrace-cc -shared -fPIC other.c -o other.so
         coretrace-cc --instrument main.c other.c -o inside
         coretrace-cc --instrument main.c ./other.so -o linked
         coretrace-cc --instrument main.c -o alone
         coretrace-cc --instrument --ct-modules=trace main.c ./other.so -o traced",
    )?;
    for (command, owner) in [
        ("./inside", "inside"),
        ("./linked", "other.so"),
        ("env LD_PRELOAD=./other.so ./alone", "other.so"),
    ] {
        let (said, cause) = (terminal.succeed(command)?, format!("{owner} has its own malloc"));
        ensure!(said.lines().count() == 1 && said.contains(&cause), "{command}:\n{said}");
        let report =
            terminal::expect(&terminal, &format!("coretrace run --format json -- {command}"), 3);
        ensure!(report.stdout.contains(&cause), "{command}:\n{}", report.stdout);
    }
    terminal.succeed_silently("CT_DISABLE_TRACE=1 ./traced")
}

#[test]
fn a_plain_program_with_the_runtime_preloaded_checks_a_loaded_library() -> Result<()> {
    let project = Project::newest()?;
    fs::write(project.path("host.c"), HOST)?;
    project.shim("--instrument -shared -fPIC main.c -o checked.so")?;
    project.shim("host.c")?;
    let mut host = project.inside(Command::new(project.path("a.out")), "bug");
    host.env_clear().env("CT_BOUNDS_NO_ABORT", "1").env("LD_LIBRARY_PATH", project.lib_dir());
    let Outcome { stderr, .. } = run::outcome(host.env("LD_PRELOAD", layout::RUNTIME_SHARED))?;
    ensure!(stderr.contains("access=main.c:4:"), "{stderr}");
    Ok(())
}

//! Generated C projects, each of which grows in one way.

use std::fs;
use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;
use serde_json::json;

/// It stands in for the system's headers, whose parsing would hide our own work.
const HEADER: &str = "\
typedef struct { long state; } pthread_mutex_t;
int pthread_mutex_lock(pthread_mutex_t *), pthread_mutex_unlock(pthread_mutex_t *), chance(void);
void *malloc(unsigned long), free(void *);
extern pthread_mutex_t outer;
";

const MODULES_PER_UNIT: u32 = 40;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Shape {
    /// Source files, with calls between them and findings in each
    Units,
    /// The same code, all in one file
    Functions,
    /// Functions that each call the one before
    CallDepth,
    /// Functions in one cycle of calls
    Recursion,
    /// Arms of one `else if` chain under a lock
    ElseIf,
    /// Equal findings in one function
    Findings,
}

impl Shape {
    pub fn name(self) -> &'static str {
        match self {
            Self::Units => "units",
            Self::Functions => "functions in a file",
            Self::CallDepth => "calls deep",
            Self::Recursion => "calls in a cycle",
            Self::ElseIf => "else-if arms",
            Self::Findings => "findings in a function",
        }
    }

    /// How many of what it is named after the smaller project has.
    pub fn usual_size(self) -> u32 {
        match self {
            Self::Units => 6,
            Self::ElseIf => 300,
            Self::Functions | Self::CallDepth | Self::Recursion | Self::Findings => 500,
        }
    }

    /// Also writes a compile database. Each project has a finding that is an error.
    pub fn write(self, size: u32, folder: &Path) -> Result<()> {
        fs::write(folder.join("project.h"), HEADER)?;
        let mut database = Vec::new();
        for (number, code) in self.units(size).iter().enumerate() {
            let file = format!("unit{number}.c");
            fs::write(folder.join(&file), format!("#include \"project.h\"\n{code}"))?;
            database.push(json!({"directory": folder, "file": file, "arguments": ["cc", file]}));
        }
        Ok(fs::write(folder.join("compile_commands.json"), serde_json::to_vec(&database)?)?)
    }

    fn units(self, size: u32) -> Vec<String> {
        let each = |step: fn(u32) -> String| String::from_iter((1..=size).map(step));
        let code = match self {
            Self::Units => {
                let unit = |n| (n * MODULES_PER_UNIT..(n + 1) * MODULES_PER_UNIT).map(module);
                return (0..size).map(|n| unit(n).collect()).collect();
            }
            Self::Functions => (0..size / FUNCTIONS_PER_MODULE).map(module).collect(),
            Self::CallDepth => format!(
                "void f0(void) {{ {} }}\n{}",
                locked("outer", "if (chance()) return;"),
                each(|n| format!("void f{n}(void) {{ f{}(); }}\n", n - 1))
            ),
            Self::Recursion => format!(
                "void f{size}(void);\nvoid f0(void) {{ f{size}(); }}\n{}",
                each(|n| format!("void f{n}(void) {{ f{}(); }}\n", n - 1))
            ),
            Self::ElseIf => {
                let arms = each(|n| format!("else if (key == {n}) chance();\n"));
                let chain = format!("if (!key) return;\n{arms}");
                format!("void f(int key) {{ {} }}\n", locked("outer", &chain))
            }
            Self::Findings => format!(
                "void f(void) {{ char small[4];\n{}}}\nvoid g(void) {{ g(); }}\n",
                each(|_| "small[4] = 0;\n".to_owned())
            ),
        };
        vec![code]
    }
}

const FUNCTIONS_PER_MODULE: u32 = 4;

/// Has a leak, an unbalanced lock, a recursion, two locks in both orders, and a suppressed finding.
fn module(n: u32) -> String {
    let (first, second, parent) = (format!("first{n}"), format!("second{n}"), n / 2);
    let forward = locked(&first, &locked(&second, "if (chance()) return;"));
    let backward = locked(&second, &locked(&first, ""));
    format!(
        "pthread_mutex_t {first}, {second};
void forward{n}(void) {{ {forward} }}
void backward{n}(void) {{ {backward} }}
int visit{parent}(int), sum{parent}(int);
int visit{n}(int depth) {{ return depth ? visit{n}(depth - 1) : sum{parent}(depth); }}
int sum{n}(int count) {{
    int totals[8], *block = malloc(8);
    for (int i = 0; i <= 8; i++) totals[i] = count; // coretrace-ignore StackBufferOverflow
    if (chance()) return 0;
    free(block);
    return count ? totals[0] : visit{parent}(count);
}}
"
    )
}

fn locked(mutex: &str, code: &str) -> String {
    format!("\npthread_mutex_lock(&{mutex});\n{code}\npthread_mutex_unlock(&{mutex});\n")
}

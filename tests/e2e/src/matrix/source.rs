//! Writes cases out as source code: a function for each, with its access on a line of its own.

use anyhow::Result;

use super::Case;

/// Ends the line of each access.
const MARK: &str = "/* access */";

pub struct Source {
    pub program: String,
    /// The checked library, if any case needs one.
    pub library: Option<String>,
    /// The line of each case's access.
    pub lines: Vec<usize>,
}

/// The parts of a case, by where they go.
#[derive(Default)]
struct Parts {
    library: String,
    top: String,
    make: String,
    release: String,
}

impl Source {
    pub fn of(cases: &[Case]) -> Result<Source> {
        const PRELUDE: &str = "#include \"prelude.h\"\n";
        let (mut program, mut library) = (PRELUDE.to_owned(), String::new());
        for (number, case) in cases.iter().enumerate() {
            let objects = objects(case, number)?;
            program += &function(case, number, &objects)?;
            library += &objects.library;
        }
        let names: String = (0..cases.len()).map(|number| format!("case_{number}, ")).collect();
        program += &format!("\nstatic void (*const cases[])(long) = {{{names}}};\n");
        program += "#include \"driver.h\"\n";

        let marked = program.lines().zip(1..).filter(|(text, _)| text.ends_with(MARK));
        let lines = marked.map(|(_, line)| line).collect();
        let library = (!library.is_empty()).then(|| format!("{PRELUDE}{library}"));
        Ok(Source { program, library, lines })
    }
}

fn object_size(case: &Case) -> Result<usize> {
    let extra = case.storage.optional("extra size").map_or(Ok(0), str::parse)?;
    Ok(case.access.number("size")? + extra)
}

fn objects(case: &Case, number: usize) -> Result<Parts> {
    let size = object_size(case)?;
    let mut parts = Parts::default();
    for pointer in case.place.text("objects")?.split(' ') {
        let name = format!("{pointer}_{number}");
        let expand = |key| {
            let Some(template) = case.storage.optional(key) else { return String::new() };
            let code = template.replace("$p", pointer).replace("$name", &name);
            // Equal literals would be merged into one object.
            let literal = || format!("\"{name:x<0$}\"", size - 1);
            let code =
                if code.contains("$literal") { code.replace("$literal", &literal()) } else { code };
            code.replace("$size", &size.to_string()) + "\n"
        };
        parts.library += &expand("library");
        parts.top += &expand("top");
        // Without the uses, the optimizer would know the contents and drop the accesses.
        parts.make += &format!("{}USE({pointer});\n", expand("make"));
        if case.access.is("search") && !case.storage.is("read-only") && !case.storage.is("dead") {
            parts.make += &format!("memset({pointer}, 0, {size});\nUSE({pointer});\n");
        }
        parts.release += &format!("USE({pointer});\n{}", expand("release"));
    }
    Ok(parts)
}

fn function(case: &Case, number: usize, objects: &Parts) -> Result<String> {
    let step = case.access.number("step")?;
    let last = (object_size(case)? - case.access.number("width")?) / step * step;
    let at = case.place.text("at")?;
    let at = at.replace("$last", &last.to_string()).replace("$step", &format!("{step}L"));

    let access = format!("\n{} {MARK}\n", case.access.text("code")?);
    let expand =
        |code: &str| code.replace("$name", &format!("route_{number}")).replace("$access", &access);
    let helper = expand(case.route.optional("top").unwrap_or_default());
    let code = expand(case.route.text("code")?);

    let Parts { top, make, release, .. } = objects;
    Ok(format!(
        "\n/* {case} */\n{top}{helper}\nstatic void case_{number}(long bug) {{\n\
         {make}long at = HIDE({at});\n{code}\n{release}}}\n"
    ))
}

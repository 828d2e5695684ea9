//! Finds the paths that a crate's modules name, leaving out the code that only tests compile.
//!
//! It reads tokens and not syntax trees, so that it also sees inside macros.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// One path in a module's code.
pub struct Mention {
    pub module: Vec<String>,
    /// `self` and `super` are resolved, so a path into the crate starts with `crate`.
    pub path: Vec<String>,
    pub file: PathBuf,
}

#[derive(Clone)]
struct Scope {
    module: Vec<String>,
    file: PathBuf,
    /// Holds the files of the modules that are declared here.
    folder: PathBuf,
}

pub fn mentions(crate_root: &Path) -> Result<Vec<Mention>> {
    let folder = crate_root.with_file_name("");
    let mut found = Vec::new();
    read_file(&Scope { module: Vec::new(), file: crate_root.to_owned(), folder }, &mut found)?;
    Ok(found)
}

fn read_file(scope: &Scope, found: &mut Vec<Mention>) -> Result<()> {
    let name = || scope.file.display().to_string();
    let text = fs::read_to_string(&scope.file).with_context(name)?;
    read(text.parse().map_err(|error| anyhow!("{}: {error}", name()))?, scope, found)
}

fn read(stream: TokenStream, scope: &Scope, found: &mut Vec<Mention>) -> Result<()> {
    let tokens = Vec::from_iter(stream);
    let mut rest = tokens.as_slice();
    // A module may have a file for each processor.
    let mut chosen_files = Vec::new();
    while let [first, after @ ..] = rest {
        rest = match (first, after) {
            (TokenTree::Punct(hash), [TokenTree::Group(attribute), after @ ..])
                if hash.as_char() == '#' =>
            {
                let text = attribute.stream().to_string().replace(' ', "");
                if let Some(rest) = text.strip_prefix("path=").or(text.split(",path=").nth(1)) {
                    chosen_files.push(scope.file.with_file_name(rest.trim_matches(['"', ')'])));
                }
                if ["cfg(test)", "test"].contains(&&*text) { after_item(after) } else { after }
            }
            (TokenTree::Ident(word), [TokenTree::Ident(name), body, after @ ..])
                if word == "mod" =>
            {
                if chosen_files.is_empty() {
                    read_module(&name.to_string(), body, None, scope, found)?;
                }
                for file in chosen_files.drain(..) {
                    read_module(&name.to_string(), body, Some(file), scope, found)?;
                }
                after
            }
            (TokenTree::Ident(_), _) => {
                let (paths, after) = paths_at(rest);
                found.extend(paths.into_iter().map(|path| scope.mention(path)));
                after
            }
            (TokenTree::Group(group), _) => {
                read(group.stream(), scope, found)?;
                after
            }
            _ => after,
        };
    }
    Ok(())
}

fn read_module(
    name: &str,
    body: &TokenTree,
    chosen_file: Option<PathBuf>,
    outer: &Scope,
    found: &mut Vec<Mention>,
) -> Result<()> {
    let mut scope = Scope { folder: outer.folder.join(name), ..outer.clone() };
    scope.module.push(name.to_owned());
    if let TokenTree::Group(inline) = body {
        return read(inline.stream(), &scope, found);
    }
    scope.file = match chosen_file {
        Some(file) => {
            scope.folder = file.with_file_name("");
            file
        }
        None if scope.folder.join("mod.rs").exists() => scope.folder.join("mod.rs"),
        None => scope.folder.with_extension("rs"),
    };
    read_file(&scope, found)
}

/// An item ends with a semicolon or a block, and a field with a comma.
fn after_item(tokens: &[TokenTree]) -> &[TokenTree] {
    let is_function = tokens.iter().take(4).any(|token| token.to_string() == "fn");
    let ends = |token: &TokenTree| match token {
        TokenTree::Punct(mark) => mark.as_char() == ';' || mark.as_char() == ',' && !is_function,
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        _ => false,
    };
    tokens.iter().position(ends).map_or(&[], |end| &tokens[end + 1..])
}

/// Returns the paths that start at the first token, of which braces make several, and what follows.
fn paths_at(tokens: &[TokenTree]) -> (Vec<Vec<String>>, &[TokenTree]) {
    let is_colon = |token: &TokenTree| token.to_string() == ":";
    match tokens {
        [TokenTree::Ident(name), a, b, after @ ..] if is_colon(a) && is_colon(b) => {
            let (tails, after) = paths_at(after);
            let extend = |tail| [vec![name.to_string()], tail].concat();
            (tails.into_iter().map(extend).collect(), after)
        }
        [TokenTree::Ident(name), after @ ..] => (vec![vec![name.to_string()]], after),
        [TokenTree::Group(list), after @ ..] if list.delimiter() == Delimiter::Brace => {
            let inner = Vec::from_iter(list.stream());
            let items = inner.split(|token| token.to_string() == ",").filter(|it| !it.is_empty());
            (items.flat_map(|item| paths_at(item).0).collect(), after)
        }
        _ => (vec![Vec::new()], tokens),
    }
}

impl Scope {
    fn mention(&self, mut path: Vec<String>) -> Mention {
        let ups = path.iter().take_while(|word| *word == "super").count();
        let relative = if path[0] == "self" { 1 } else { ups };
        if relative > 0 && path.len() > relative {
            let ancestor = &self.module[..self.module.len().saturating_sub(ups)];
            path = [&["crate".to_owned()], ancestor, &path[relative..]].concat();
        }
        Mention { module: self.module.clone(), path, file: self.file.clone() }
    }
}

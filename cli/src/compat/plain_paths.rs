//! SARIF as the clients of `ctrace` read it: they open each `uri` as a path.

use std::collections::HashMap;
use std::path::PathBuf;

use coretrace_analyzer::input::path;
use coretrace_findings::{Folders, Report, render};
use percent_encoding::percent_decode_str;
use serde_json::Value;

/// An input is named as it was typed, and any other file from the current folder.
pub fn sarif<'a>(report: &Report, typed: &[&'a str]) -> String {
    let folders = &report.folders;
    let spellings = |name: &'a str| {
        let file = path::resolve(&folders.current, name);
        // The log may name a file without the links that the caller went through.
        let real = file
            .parent()
            .and_then(|folder| Some(folder.canonicalize().ok()?.join(file.file_name()?)));
        real.into_iter().chain([file]).map(move |file| (file, name))
    };
    let typed = typed.iter().copied().flat_map(spellings);
    let mut log = render::sarif_log(report);
    Namer { folders, typed: typed.collect() }.rewrite(&mut log);
    render::json_text(&log)
}

struct Namer<'a> {
    folders: &'a Folders,
    typed: HashMap<PathBuf, &'a str>,
}

impl Namer<'_> {
    fn rewrite(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.rewrite(item)),
            Value::Object(members) => {
                members.remove("originalUriBaseIds");
                members.remove("uriBaseId");
                if let Some(Value::String(uri)) = members.get_mut("uri") {
                    *uri = self.name(uri);
                }
                members.values_mut().for_each(|member| self.rewrite(member));
            }
            _ => {}
        }
    }

    fn name(&self, uri: &str) -> String {
        let Folders { current, base } = self.folders;
        let file =
            base.join(&*percent_decode_str(uri.trim_start_matches("file://")).decode_utf8_lossy());
        match self.typed.get(&file) {
            Some(name) => (*name).to_owned(),
            None => file.strip_prefix(current).unwrap_or(&file).display().to_string(),
        }
    }
}

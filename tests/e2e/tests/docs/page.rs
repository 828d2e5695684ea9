//! What the checks need from a Markdown page.

use std::fs;

use anyhow::{Context, Result};
use coretrace_e2e::folders::workspace;
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

#[derive(Default)]
pub struct Page {
    /// The page's path, from the root of the workspace.
    pub path: String,
    pub markdown: String,
    pub blocks: Vec<Block>,
    pub links: Vec<Link>,
    pub anchors: Vec<String>,
    pub inline_code: Vec<String>,
}

pub struct Block {
    /// The anchor of the `##` heading above the block, which is empty if there is none.
    pub section: String,
    /// The language that the block's fence names, which is empty if there is none.
    pub language: String,
    pub text: String,
}

pub struct Link {
    pub target: String,
    pub is_in_table: bool,
}

impl Page {
    pub fn all() -> Result<Vec<Page>> {
        let mut paths =
            Vec::from(["", "fixtures/", "fixtures/formats/"].map(|it| format!("{it}README.md")));
        paths.push("CHANGELOG.md".into());
        add_files_below("docs", &mut paths)?;
        paths.retain(|path| path.ends_with(".md"));
        paths.sort();
        paths.into_iter().map(Page::read).collect()
    }

    pub fn named<'a>(pages: &'a [Page], path: &str) -> Result<&'a Page> {
        pages.iter().find(|page| page.path == path).with_context(|| format!("no page {path}"))
    }

    fn read(path: String) -> Result<Page> {
        let markdown = fs::read_to_string(workspace().join(&path))?;
        let mut page = Page { path, ..Page::default() };
        // The text since the last heading or block began.
        let mut text = String::new();
        let mut language = String::new();
        let mut section = String::new();
        let mut is_in_table = false;
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. } | Tag::CodeBlock(CodeBlockKind::Indented)) => {
                    (text, language) = Default::default();
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) => {
                    (text, language) = (String::new(), name.into_string());
                }
                Event::End(TagEnd::Heading(level)) => {
                    page.anchors.push(anchor(&text));
                    if level == HeadingLevel::H2 {
                        section = anchor(&text);
                    }
                }
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.push(Block {
                        section: section.clone(),
                        language: language.clone(),
                        text: text.clone(),
                    });
                }
                Event::Start(Tag::Table(_)) => is_in_table = true,
                Event::End(TagEnd::Table) => is_in_table = false,
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(Link { target: dest_url.into_string(), is_in_table });
                }
                Event::Text(part) => text += &part,
                Event::Code(code) => {
                    text += &code;
                    page.inline_code.push(code.into_string());
                }
                _ => {}
            }
        }
        Ok(Page { markdown, ..page })
    }
}

fn add_files_below(folder: &str, paths: &mut Vec<String>) -> Result<()> {
    for entry in fs::read_dir(workspace().join(folder))? {
        let entry = entry?;
        let path = format!("{folder}/{}", entry.file_name().display());
        if entry.file_type()?.is_dir() {
            add_files_below(&path, paths)?;
        } else {
            paths.push(path);
        }
    }
    Ok(())
}

/// Makes a heading's anchor as GitHub does.
fn anchor(heading: &str) -> String {
    let is_dropped = |letter: char| !letter.is_alphanumeric() && !"-_ ".contains(letter);
    heading.to_lowercase().replace(is_dropped, "").replace(' ', "-")
}

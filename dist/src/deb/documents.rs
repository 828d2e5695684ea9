//! Who made the packages and when, and the two documents that Debian wants in each.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};

use crate::licence::THIRD_PARTY;
use crate::{Tree, VERSION, tool};

pub struct Origin {
    pub maintainer: String,
    pub architecture: String,
    /// In seconds since 1970.
    pub date: u64,
}

impl Origin {
    pub fn find(tree: &Tree) -> Result<Origin> {
        let address = tool::run(tree.git().args(["config", "user.email"])).ok();
        let is_plain = |letter: char| letter.is_ascii_graphic() && !"<>,".contains(letter);
        let address = address.filter(|text| text.contains('@') && text.chars().all(is_plain));
        let address = address.context(
            "packages need a maintainer's address; set one with `git config user.email ADDRESS`",
        )?;
        Ok(Origin {
            maintainer: format!("CoreTrace <{address}>"),
            architecture: tree.platform.architecture.names()[1].to_owned(),
            date: tree.source_date()?,
        })
    }
}

pub fn changelog(origin: &Origin) -> Result<String> {
    let date = tool::run(Command::new("date").arg("-uRd").arg(format!("@{}", origin.date)))?;
    Ok(format!(
        "coretrace ({VERSION}) unstable; urgency=medium\n\n  \
         * Package version {VERSION}. The repository's history lists the changes.\n\n \
         -- {}  {date}\n",
        origin.maintainer
    ))
}

pub fn copyright(tree: &Tree) -> Result<String> {
    let licence = fs::read_to_string(tree.root.join("LICENSE"))?;
    let exceptions = licence.find("---- LLVM Exceptions").context("LICENSE has no exceptions")?;
    Ok(format!(
        "Copyright (C) The CoreTrace contributors.\n\n\
         CoreTrace is under the Apache License, Version 2.0, with the exceptions below.\n\
         The full text of that license is in /usr/share/common-licenses/Apache-2.0.\n\n\
         The binaries also hold Rust's standard library and other crates. Their licenses\n\
         are in {THIRD_PARTY}, beside this file.\n\n{}",
        &licence[exceptions..]
    ))
}

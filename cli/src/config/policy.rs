//! What an analysis may do on behalf of whoever asked for it.

use std::path::{Path, PathBuf};

pub enum Policy {
    /// The user typed the command.
    User,
    /// An editor runs the command, with the user's rights, on whichever file is open.
    Editor,
    /// A client of the server asks. It is treated as an editor that is trusted only with `root`.
    Client { root: PathBuf },
}

impl Policy {
    /// Whether the inputs are simply the files that are open. One that the database lacks is then
    /// analyzed without it, and one that cannot be analyzed makes the run incomplete. Neither is a
    /// usage error.
    pub fn tolerates_any_input(&self) -> bool {
        !matches!(self, Policy::User)
    }

    /// Whether a project's own files may add any compiler flag, such as one that loads a plugin.
    pub fn trusts_project_files(&self) -> bool {
        self.root().is_none()
    }

    /// Whether the kernel may refuse a tool a file that the user could read.
    pub fn is_sandboxed(&self) -> bool {
        self.root().is_some()
    }

    pub fn may_search(&self, folder: &Path) -> bool {
        self.root().is_none_or(|root| folder.starts_with(root))
    }

    fn root(&self) -> Option<&Path> {
        match self {
            Policy::User | Policy::Editor => None,
            Policy::Client { root } => Some(root),
        }
    }
}

//! The processes below a command. Test runners give their tests process groups and sessions of their
//! own, so only parentage finds them all.

use std::collections::{BTreeSet, HashMap};
use std::fs;

use anyhow::{Context, Result};
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, waitpid,
};

pub struct ProcessTree {
    /// Children from before this program was executed, such as the `tee` of a shell's `>(tee log)`.
    inherited: Vec<Pid>,
}

impl ProcessTree {
    /// From now on, a process whose parent ends becomes our child.
    pub fn adopt_orphans() -> Result<ProcessTree> {
        set_child_subreaper(Some(getpid())).context("cannot watch over the command's processes")?;
        Ok(ProcessTree { inherited: children_by_parent().remove(&getpid()).unwrap_or_default() })
    }

    /// Parents come before their children.
    fn members(&self) -> Vec<Pid> {
        let mut children = children_by_parent();
        let mut members = children.remove(&getpid()).unwrap_or_default();
        members.retain(|child| !self.inherited.contains(child));
        let mut next = 0;
        while let Some(parent) = members.get(next) {
            members.extend(children.remove(parent).unwrap_or_default());
            next += 1;
        }
        members
    }

    /// As `ps` shows them.
    pub fn names(&self) -> BTreeSet<String> {
        let name = |id: Pid| fs::read(format!("/proc/{}/comm", id.as_raw_pid())).ok();
        let shown =
            |name: Vec<u8>| String::from_utf8_lossy(&name).trim_end().escape_debug().to_string();
        self.members().into_iter().filter_map(name).map(shown).collect()
    }

    /// Says whether any process got it. One that has changed its user may be out of reach.
    pub fn signal(&self, signal: Signal) -> bool {
        self.members().into_iter().filter(|&id| kill_process(id, signal).is_ok()).count() > 0
    }

    /// Collects the members that have ended, and says whether that was all.
    pub fn has_ended(&self) -> bool {
        self.members().into_iter().for_each(|id| _ = waitpid(Some(id), WaitOptions::NOHANG));
        self.members().is_empty()
    }
}

fn children_by_parent() -> HashMap<Pid, Vec<Pid>> {
    let with_parent = |entry: fs::DirEntry| {
        let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        // It reads `ID (NAME) STATE PARENT …`, and the name can hold any bytes.
        let status = fs::read(entry.path().join("stat")).ok()?;
        let fields = str::from_utf8(status.rsplit(|&byte| byte == b')').next()?).ok()?;
        Some((id, Pid::from_raw(fields.split_whitespace().nth(1)?.parse().ok()?)?))
    };
    let mut children = HashMap::<_, Vec<_>>::new();
    for (id, parent) in
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(with_parent)
    {
        children.entry(parent).or_default().push(id);
    }
    children
}

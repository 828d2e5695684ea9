//! The processes below a command. Test runners give their tests process groups and sessions of
//! their own, so only parentage finds them all.

use std::collections::{BTreeSet, HashMap};
use std::fs;

use anyhow::{Context, Result};
use procfs_core::FromRead;
use procfs_core::process::Stat;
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

    /// Lists the descendants of this process, with parents before their children.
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

    /// The names of the members, as `ps` shows them.
    pub fn names(&self) -> BTreeSet<String> {
        let stats = self.members().into_iter().filter_map(stat);
        stats.map(|stat| stat.comm.trim_end().escape_debug().to_string()).collect()
    }

    /// Sends `signal` to every member, and says whether any got it. One that has changed its user
    /// may refuse it.
    pub fn signal(&self, signal: Signal) -> bool {
        self.members().into_iter().filter(|&id| kill_process(id, signal).is_ok()).count() > 0
    }

    /// Collects the members that have ended, and says whether that was all.
    pub fn has_ended(&self) -> bool {
        for id in self.members() {
            _ = waitpid(Some(id), WaitOptions::NOHANG);
        }
        self.members().is_empty()
    }
}

/// Returns `None` for a process that has gone.
fn stat(id: Pid) -> Option<Stat> {
    Stat::from_file(format!("/proc/{}/stat", id.as_raw_pid())).ok()
}

fn all_processes() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
}

fn children_by_parent() -> HashMap<Pid, Vec<Pid>> {
    let mut children = HashMap::<_, Vec<_>>::new();
    for id in all_processes() {
        if let Some(parent) = stat(id).and_then(|stat| Pid::from_raw(stat.ppid)) {
            children.entry(parent).or_default().push(id);
        }
    }
    children
}

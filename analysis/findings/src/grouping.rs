//! Which findings are reports of one bug. Groups are only a view: the baseline and the gate judge
//! each finding by itself, so joining two reports never changes the verdict on either.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use crate::{
    Diagnostic, Finding, Fix, Related, Report, Rule, Severity, Stack, Standing, ToolKind, ToolRun,
    cwe,
};

pub struct Group<'a> {
    /// There is at least one member. The first is the lead, whose text and place the group shows.
    pub members: Vec<Member<'a>>,
    /// A static tool found it, and a checked run hit it.
    pub is_confirmed: bool,
}

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub run: &'a ToolRun,
    pub finding: &'a Finding,
    /// The position of the finding in the report.
    rank: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Joining {
    /// Joins static findings with the run-time ones that confirm them.
    Confirmed,
    /// Joins confirmed findings, and also the findings of different tools that are equal in file,
    /// line and CWE.
    ConfirmedAndEqual,
}

impl Report {
    /// What every format but SARIF lists and counts.
    pub(crate) fn results(&self) -> Vec<Group<'_>> {
        self.groups(Joining::Confirmed)
    }

    pub(crate) fn groups(&self, joining: Joining) -> Vec<Group<'_>> {
        let findings =
            self.runs.iter().flat_map(|run| run.findings.iter().map(move |it| (run, it)));
        let mut groups = Vec::new();
        let mut real_names = HashMap::new();
        let mut sites = HashMap::<_, Vec<_>>::new();
        for (rank, (run, finding)) in findings.enumerate() {
            let (member, location) = (Member { run, finding, rank }, &finding.diagnostic.location);
            match finding.diagnostic.cwe.filter(|_| location.line > 0) {
                Some(number) => {
                    // Debug information and a compile database may name a file by different links.
                    let resolve =
                        |file: &&PathBuf| file.canonicalize().unwrap_or(file.to_path_buf());
                    let file = real_names.entry(&location.file).or_insert_with_key(resolve).clone();
                    sites
                        .entry((file, location.line, cwe::family(number)))
                        .or_default()
                        .push(member)
                }
                None => groups.push(Group::of(member)),
            }
        }
        groups.extend(sites.into_values().flat_map(|members| group_site(members, joining)));
        groups.sort_by_key(|group| group.members[0].rank);
        groups
    }
}

/// `members` share a line and a family of CWEs.
fn group_site(mut members: Vec<Member>, joining: Joining) -> Vec<Group> {
    // The first founds a group and leads it.
    members.sort_by_key(|it| (!it.is_static(), Reverse(it.diagnostic().severity), it.rank));
    let is_confirmed = members[0].is_static() && members.iter().any(Member::is_hit);
    let mut groups = Vec::<Group>::new();
    for member in members {
        let found = member.diagnostic();
        let is_involved = is_confirmed && (member.is_static() || member.is_hit());
        let takes = |group: &&mut Group| {
            // What one tool reports twice on a line is two bugs.
            let lacks_tool = group.members.iter().all(|it| it.run.tool != member.run.tool);
            if is_involved {
                lacks_tool || member.is_hit()
            } else {
                lacks_tool && joining == Joining::ConfirmedAndEqual && group.lead().cwe == found.cwe
            }
        };
        let distance =
            |group: &&mut Group| group.lead().location.column.abs_diff(found.location.column);
        match groups.iter_mut().filter(takes).min_by_key(distance) {
            Some(group) => group.members.push(member),
            None => groups.push(Group { is_confirmed: is_involved, ..Group::of(member) }),
        }
    }
    groups
}

impl<'a> Member<'a> {
    pub fn diagnostic(&self) -> &'a Diagnostic {
        &self.finding.diagnostic
    }

    fn is_static(&self) -> bool {
        self.run.kind == ToolKind::Static
    }

    /// A run's mere note, such as a block that is still reachable, confirms nothing.
    pub fn is_hit(&self) -> bool {
        !self.is_static() && self.diagnostic().severity > Severity::Info
    }
}

impl<'a> Group<'a> {
    pub fn of(member: Member<'a>) -> Group<'a> {
        Group { members: vec![member], is_confirmed: false }
    }

    pub fn lead(&self) -> &'a Diagnostic {
        self.members[0].diagnostic()
    }

    /// The lead's rule, if its tool describes it.
    pub fn rule(&self) -> Option<&'a Rule> {
        self.members[0].run.rules.iter().find(|rule| rule.id == self.lead().rule_id)
    }

    /// The path of the first member that has one.
    pub fn path(&self) -> &'a [Related] {
        let mut paths = self.members.iter().map(|it| it.diagnostic().path.as_slice());
        paths.find(|path| !path.is_empty()).unwrap_or_default()
    }

    /// The fix of the first member that has one.
    pub fn fix(&self) -> Option<&'a Fix> {
        self.members.iter().find_map(|it| it.diagnostic().fix.as_ref())
    }

    pub fn others(&self) -> &[Member<'a>] {
        &self.members[1..]
    }

    pub fn severity(&self) -> Severity {
        self.others().iter().map(|it| it.diagnostic().severity).fold(self.lead().severity, Ord::max)
    }

    /// The highest severity among the members that the baseline does not list, if there are any.
    pub fn new_severity(&self) -> Option<Severity> {
        let new = self.members.iter().filter(|it| !it.finding.is_known());
        new.map(|it| it.diagnostic().severity).max()
    }

    pub fn is_known(&self) -> bool {
        self.new_severity().is_none()
    }

    pub fn standing(&self) -> Option<Standing> {
        let was_compared = self.members.iter().any(|it| it.finding.standing.is_some());
        was_compared.then(|| if self.is_known() { Standing::Known } else { Standing::New })
    }

    /// The stacks of all members, without repeats.
    pub fn stacks(&self) -> Vec<&'a Stack> {
        let mut seen = HashSet::new();
        let all = self.members.iter().flat_map(|it| &it.diagnostic().stacks);
        all.filter(|&stack| seen.insert(stack)).collect()
    }
}

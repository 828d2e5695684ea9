//! Finds the descriptor that a result or a notification refers to, and the level that follows from
//! it. The section numbers are those of SARIF 2.1.0.

use std::ptr;

use anyhow::{Context, Result, ensure};

use super::shapes::{
    self, Component, ComponentReference, Descriptor, Invocation, Notification, Outcome, Override,
    Reference, Run, Tool,
};

/// What a result or a notification takes from elsewhere in its run.
pub struct Resolved<'a> {
    pub component: &'a Component,
    pub descriptor: Option<&'a Descriptor>,
    pub level: &'a str,
}

#[derive(Clone, Copy)]
enum List {
    Rules,
    Notifications,
}

/// A reference, with the defaults that its owner supplies.
#[derive(Clone, Copy)]
struct Query<'a> {
    list: List,
    id: Option<&'a str>,
    index: Option<isize>,
    guid: Option<&'a str>,
    component: &'a ComponentReference,
}

pub fn of_result<'a>(run: &'a Run, result: &'a Outcome) -> Result<Resolved<'a>> {
    let given = Query::of(&result.rule, List::Rules);
    let id = result.rule_id.as_deref().or(given.id);
    let query = Query { id, index: given.index.or(index(result.rule_index)), ..given };
    // 3.48.6: a run's only invocation need not be named.
    let only = (run.invocations.len() == 1).then_some(0);
    let invocation =
        shapes::at(&run.invocations, index(result.provenance.invocation_index).or(only));
    let overrides = invocation.map_or(&[][..], |it| &it.rule_configuration_overrides);
    // 3.27.10: only a failure takes its level from its rule.
    let is_failure = result.kind.as_ref().is_none_or(|kind| kind == "fail");
    let level = result.level.as_deref().or((!is_failure).then_some("none"));
    query.resolve(&run.tool, level, overrides)
}

/// 3.58.6: as for a result, but with the notifications' descriptors and overrides.
pub fn of_notification<'a>(
    tool: &'a Tool,
    invocation: &'a Invocation,
    note: &'a Notification,
) -> Result<Resolved<'a>> {
    let overrides = &invocation.notification_configuration_overrides;
    Query::of(&note.descriptor, List::Notifications).resolve(tool, note.level.as_deref(), overrides)
}

/// Drops SARIF's index -1, which stands for none.
fn index(given: Option<isize>) -> Option<isize> {
    given.filter(|&index| index >= 0)
}

impl<'a> Query<'a> {
    fn of(reference: &'a Reference, list: List) -> Query<'a> {
        let (id, guid) = (reference.id.as_deref(), reference.guid.as_deref());
        Query {
            list,
            id,
            index: index(reference.index),
            guid,
            component: &reference.tool_component,
        }
    }

    /// A broken reference is an error only where the level depends on it.
    fn resolve(
        self,
        tool: &'a Tool,
        level: Option<&'a str>,
        overrides: &'a [Override],
    ) -> Result<Resolved<'a>> {
        if let Some(level) = level {
            let (component, descriptor) = self.look_up(tool).unwrap_or_else(|_| self.search(tool));
            return Ok(Resolved { component, descriptor, level });
        }
        let (component, descriptor) = self.look_up(tool)?;
        let mut level = descriptor.and_then(|it| it.default_configuration.level.as_deref());
        for Override { descriptor: target, configuration } in overrides {
            let target = Query::of(target, self.list);
            let applies = match (target.look_up(tool)?.1, descriptor) {
                (Some(one), Some(other)) => ptr::eq(one, other),
                (None, None) => target.id.zip(self.id).is_some_and(|(rule, id)| is_below(id, rule)),
                _ => false,
            };
            level = configuration.level.as_deref().filter(|_| applies).or(level);
        }
        Ok(Resolved { component, descriptor, level: level.unwrap_or("warning") })
    }

    /// Finds the component and the descriptor, as sections 3.52.3 and 3.54.2 of SARIF say.
    fn look_up(self, tool: &'a Tool) -> Result<(&'a Component, Option<&'a Descriptor>)> {
        let component = match (index(self.component.index), &self.component.guid) {
            (None, None) if self.index.is_none() && self.guid.is_none() => {
                return Ok(self.search(tool));
            }
            (None, None) => Some(&tool.driver),
            (None, Some(guid)) => tool.components().find(|it| is_guid(&it.guid, guid)),
            (index, _) => shapes::at(&tool.extensions, index),
        };
        let component = component.context("it refers to a tool component that it does not have")?;
        let listed = self.descriptors(component);
        let descriptor = match (self.index, self.guid) {
            (None, None) => return Ok((component, self.by_id(component))),
            (None, Some(guid)) => listed.iter().find(|it| is_guid(&it.guid, guid)),
            (index, _) => shapes::at(listed, index),
        };
        let descriptor = descriptor.context("it refers to a descriptor that it does not have")?;
        let (id, listed_id) = (self.id.unwrap_or(&descriptor.id), &descriptor.id);
        ensure!(is_below(id, listed_id), "a reference to '{id}' leads to '{listed_id}'");
        Ok((component, Some(descriptor)))
    }

    /// Many tools give nothing but the id, though the standard asks for more.
    fn search(self, tool: &'a Tool) -> (&'a Component, Option<&'a Descriptor>) {
        let found = tool.components().find_map(|it| Some((it, Some(self.by_id(it)?))));
        found.unwrap_or((&tool.driver, None))
    }

    fn by_id(self, component: &'a Component) -> Option<&'a Descriptor> {
        let id = self.id?;
        let candidates = self.descriptors(component).iter().filter(|it| is_below(id, &it.id));
        candidates.min_by_key(|it| id.len() - it.id.len())
    }

    fn descriptors(self, component: &'a Component) -> &'a [Descriptor] {
        match self.list {
            List::Rules => &component.rules,
            List::Notifications => &component.notifications,
        }
    }
}

/// 3.27.5: an id may add components to its rule's, as `weak-hash/md5` does.
fn is_below(id: &str, rule: &str) -> bool {
    id.strip_prefix(rule).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn is_guid(given: &Option<String>, guid: &str) -> bool {
    given.as_ref().is_some_and(|given| given.eq_ignore_ascii_case(guid))
}

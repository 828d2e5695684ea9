//! The part of SARIF's objects that is read. Whatever tools leave out in practice is optional.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use super::extras;
use crate::context::Context;

macro_rules! shapes {
    ($($name:ident { $($(#[$note:meta])* $field:ident: $type:ty,)* })*) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase", expecting = "an object")]
        pub struct $name { $($(#[$note])* pub $field: $type,)* }
    )*};
}

shapes! {
    Log { runs: Option<Vec<Run>>, properties: LogProperties, }
    LogProperties { coretrace: Option<extras::OfLog>, }
    Run {
        tool: Tool,
        invocations: Vec<Invocation>,
        original_uri_base_ids: HashMap<String, ArtifactLocation>,
        artifacts: Vec<Artifact>,
        column_kind: String,
        results: Option<Vec<Outcome>>,
        external_property_file_references: ExternalFiles,
        properties: RunProperties,
    }
    ExternalFiles { results: Vec<Value>, invocations: Vec<Value>, driver: Value, extensions: Vec<Value>, }
    RunProperties { coretrace: Option<extras::OfRun>, }
    Tool { driver: Component, extensions: Vec<Component>, }
    Component {
        name: String,
        guid: Option<String>,
        version: Option<String>,
        rules: Vec<Descriptor>,
        notifications: Vec<Descriptor>,
        global_message_strings: HashMap<String, Message>,
    }
    Descriptor {
        id: String,
        guid: Option<String>,
        short_description: Message,
        full_description: Message,
        help: Message,
        message_strings: HashMap<String, Message>,
        default_configuration: Configuration,
        properties: RuleProperties,
    }
    Configuration { level: Option<String>, }
    RuleProperties { cwe: Value, tags: Vec<String>, }
    Invocation {
        execution_successful: Option<bool>,
        tool_execution_notifications: Vec<Notification>,
        tool_configuration_notifications: Vec<Notification>,
        rule_configuration_overrides: Vec<Override>,
        notification_configuration_overrides: Vec<Override>,
    }
    Override { descriptor: Reference, configuration: Configuration, }
    Notification {
        descriptor: Reference,
        level: Option<String>,
        message: Message,
        locations: Vec<Location>,
        properties: NotificationProperties,
    }
    NotificationProperties { coretrace: Option<extras::OfFailure>, }
    Artifact { location: ArtifactLocation, roles: Vec<String>, }
    Outcome {
        rule_id: Option<String>,
        /// Negative for none, as is each index.
        rule_index: Option<isize>,
        rule: Reference,
        provenance: Provenance,
        kind: Option<String>,
        level: Option<String>,
        message: Message,
        locations: Vec<Location>,
        related_locations: Vec<Location>,
        stacks: Vec<Stack>,
        suppressions: Option<Vec<Suppression>>,
        baseline_state: String,
        properties: OutcomeProperties,
    }
    OutcomeProperties { cwe: Value, coretrace: OutcomeExtras, }
    OutcomeExtras {
        context: Option<Context>,
        stand_in: Option<extras::StandIn>,
        causes: Vec<BaselinePlace>,
        new_causes: Vec<BaselinePlace>,
        former_identities: Vec<BaselinePlace>,
        more_related_locations: Vec<Location>,
        /// The results that this one was merged from.
        parts: Vec<Part>,
    }
    Part { tool: String, result: Outcome, }
    BaselinePlace { location: Location, message: String, context: Option<Context>, }
    Reference {
        id: Option<String>,
        index: Option<isize>,
        guid: Option<String>,
        tool_component: ComponentReference,
    }
    ComponentReference { index: Option<isize>, guid: Option<String>, }
    Provenance { invocation_index: Option<isize>, }
    Suppression { status: Option<String>, }
    Message { text: String, id: String, arguments: Vec<String>, }
    Stack { message: Message, frames: Vec<Frame>, }
    Frame { location: Location, }
    Location {
        physical_location: PhysicalLocation,
        logical_locations: Vec<LogicalLocation>,
        message: Message,
    }
    LogicalLocation { fully_qualified_name: Option<String>, name: Option<String>, }
    PhysicalLocation { artifact_location: ArtifactLocation, region: Region, }
    ArtifactLocation { uri: Option<String>, uri_base_id: Option<String>, index: Option<isize>, }
    Region { start_line: u32, start_column: u32, }
}

pub fn at<T>(items: &[T], index: Option<isize>) -> Option<&T> {
    items.get(usize::try_from(index?).ok()?)
}

impl Tool {
    pub fn components(&self) -> impl Iterator<Item = &Component> + Clone {
        std::iter::once(&self.driver).chain(&self.extensions)
    }
}

impl Invocation {
    pub fn notifications(&self) -> impl Iterator<Item = &Notification> {
        self.tool_execution_notifications.iter().chain(&self.tool_configuration_notifications)
    }
}

//! The part of SARIF's objects that is read or written.
//!
//! When reading, every field is optional, because tools leave out all sorts. When writing, a field
//! that holds its default value is left out, unless it stands in the `always` part of its shape.
//! Fields that are only written are skipped when reading, so no other tool's use of them is an error.

use std::collections::{BTreeMap, HashMap};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::extras;
use crate::context::Context;

macro_rules! shapes {
    ($(
        $name:ident { $($(#[$note:meta])* $field:ident: $type:ty,)* }
        $(always { $($kept:ident: $kept_type:ty,)* })?;
    )*) => {$(
        #[derive(Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase", expecting = "an object")]
        pub struct $name {
            $($(#[$note])* #[serde(skip_serializing_if = "is_default")] pub $field: $type,)*
            $($(pub $kept: $kept_type,)*)?
        }
    )*};
}

shapes! {
    Log {
        #[serde(rename = "$schema", skip_deserializing)]
        schema: String,
        #[serde(skip_deserializing)]
        version: String,
        runs: Option<Vec<Run>>,
        properties: LogProperties,
    };
    LogProperties { coretrace: Option<extras::OfLog>, };
    Run {
        invocations: Vec<Invocation>,
        #[serde(skip_deserializing)]
        automation_details: AutomationDetails,
        original_uri_base_ids: HashMap<String, ArtifactLocation>,
        column_kind: String,
        results: Option<Vec<Outcome>>,
        #[serde(deserialize_with = "or_default")]
        thread_flow_locations: Vec<FlowStep>,
        external_property_file_references: ExternalFiles,
        properties: RunProperties,
    } always { tool: Tool, artifacts: Vec<Artifact>, };
    AutomationDetails { id: String, };
    ExternalFiles { results: Vec<Value>, invocations: Vec<Value>, driver: Value, extensions: Vec<Value>, };
    RunProperties { coretrace: Option<extras::OfRun>, };
    Tool { extensions: Vec<Component>, } always { driver: Component, };
    Component {
        guid: Option<String>,
        version: Option<String>,
        notifications: Vec<Descriptor>,
        global_message_strings: HashMap<String, Message>,
    } always { name: String, rules: Vec<Descriptor>, };
    Descriptor {
        guid: Option<String>,
        message_strings: HashMap<String, Message>,
        default_configuration: Configuration,
        properties: RuleProperties,
    } always { id: String, short_description: Message, full_description: Message, help: Message, };
    Configuration { level: Option<String>, };
    RuleProperties {
        cwe: Value,
        tags: Vec<String>,
        #[serde(rename = "security-severity", skip_deserializing)]
        security_severity: Option<String>,
    };
    Invocation {
        execution_successful: Option<bool>,
        tool_configuration_notifications: Vec<Notification>,
        rule_configuration_overrides: Vec<Override>,
        notification_configuration_overrides: Vec<Override>,
    } always { tool_execution_notifications: Vec<Notification>, };
    Override { descriptor: Reference, configuration: Configuration, };
    Notification {
        descriptor: Reference,
        level: Option<String>,
        locations: Option<Vec<Location>>,
        properties: NotificationProperties,
    } always { message: Message, };
    NotificationProperties { coretrace: Option<extras::OfFailure>, };
    Artifact { location: ArtifactLocation, roles: Vec<String>, };
    // SARIF calls this a result.
    Outcome {
        rule_id: Option<String>,
        /// In SARIF, a negative index stands for none.
        rule_index: Option<isize>,
        rule: Reference,
        provenance: Provenance,
        kind: Option<String>,
        level: Option<String>,
        locations: Vec<Location>,
        stacks: Vec<Stack>,
        #[serde(deserialize_with = "or_default")]
        code_flows: Vec<CodeFlow>,
        #[serde(deserialize_with = "or_default")]
        fixes: Vec<Fix>,
        #[serde(skip_deserializing)]
        partial_fingerprints: BTreeMap<String, String>,
        suppressions: Option<Vec<Suppression>>,
        baseline_state: String,
        properties: OutcomeProperties,
    } always { message: Message, related_locations: Vec<Location>, };
    OutcomeProperties {
        cwe: Value,
        #[serde(skip_deserializing)]
        confirmed: bool,
        #[serde(skip_deserializing)]
        also_reported_by: Vec<Origin>,
        coretrace: OutcomeExtras,
    };
    Origin {} always { tool: String, rule_id: String, };
    OutcomeExtras {
        context: Option<Context>,
        stand_in: Option<extras::StandIn>,
        /// Whether the first code flow is the path, and no stack.
        has_path: bool,
        causes: Vec<BaselinePlace>,
        new_causes: Vec<BaselinePlace>,
        former_identities: Vec<BaselinePlace>,
        more_related_locations: Vec<Location>,
        /// The results that this one was merged from.
        parts: Vec<Part>,
    };
    Part {} always { tool: String, result: Outcome, };
    BaselinePlace { message: String, context: Option<Context>, } always { location: Location, };
    Reference {
        id: Option<String>,
        index: Option<isize>,
        guid: Option<String>,
        tool_component: ComponentReference,
    };
    ComponentReference { index: Option<isize>, guid: Option<String>, };
    Provenance { invocation_index: Option<isize>, };
    Suppression { status: Option<String>, };
    Message {
        #[serde(skip_deserializing)]
        markdown: Option<String>,
        id: String,
        arguments: Vec<String>,
    } always { text: String, };
    Stack {} always { message: Message, frames: Vec<Frame>, };
    Frame {} always { location: Location, };
    CodeFlow {} always { message: Message, thread_flows: Vec<ThreadFlow>, };
    ThreadFlow {} always { locations: Vec<FlowStep>, };
    FlowStep {
        index: Option<isize>,
        execution_order: Option<isize>,
    } always { location: Location, nesting_level: usize, };
    Fix {} always { description: Message, artifact_changes: Vec<ArtifactChange>, };
    ArtifactChange {} always { artifact_location: ArtifactLocation, replacements: Vec<Replacement>, };
    Replacement { inserted_content: Content, } always { deleted_region: Span, };
    // This is a region with an end, which is not read where only the start matters.
    Span { start_line: u32, start_column: u32, end_line: u32, end_column: u32, };
    Content { text: String, };
    Location {
        #[serde(skip_deserializing)]
        id: Option<usize>,
        physical_location: PhysicalLocation,
        logical_locations: Vec<LogicalLocation>,
        message: Option<Message>,
    };
    LogicalLocation {
        fully_qualified_name: Option<String>,
        name: Option<String>,
        #[serde(skip_deserializing)]
        kind: String,
    };
    PhysicalLocation { artifact_location: ArtifactLocation, region: Region, };
    ArtifactLocation { uri: Option<String>, uri_base_id: Option<String>, index: Option<isize>, };
    Region { start_line: u32, start_column: u32, };
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Reads a part that no verdict depends on, so that a malformed one does not cost the whole log.
fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(T::deserialize(Value::deserialize(deserializer)?).unwrap_or_default())
}

impl Message {
    pub fn plain(text: impl Into<String>) -> Message {
        Message { text: text.into(), ..Message::default() }
    }
}

/// The item that one of SARIF's indices names.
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

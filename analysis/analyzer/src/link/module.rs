//! What is kept of a unit for the rules that look through calls.

use std::path::Path;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::fingerprint::fingerprints;
use super::{Calls, Fingerprint};
use crate::scope::Scope;
use crate::tree::Unit;

#[derive(Serialize, Deserialize)]
pub struct Module {
    pub(super) unit: Unit,
    pub(super) calls: Calls,
    pub(super) rule_ids: Vec<String>,
    /// The indexes of the functions in the unit's own file.
    pub(super) own: Vec<usize>,
    /// Those of the functions in the other files that count. One unit checks each for all.
    pub(super) shared: Vec<(usize, Fingerprint)>,
}

impl Module {
    pub fn new(
        unit: Unit,
        calls: Calls,
        rule_ids: Vec<String>,
        main_file: &Path,
        scope: &Scope,
    ) -> Module {
        let file_of = |index: usize| unit.functions[index].site.file;
        let reported: FxHashMap<_, _> = ((0..).zip(&unit.files))
            .filter(|(_, file)| scope.contains(file))
            .map(|(number, file)| (number, file == main_file))
            .collect();
        let (own, shared): (Vec<_>, Vec<_>) = (0..unit.functions.len())
            .filter(|&index| reported.contains_key(&file_of(index)))
            .partition(|&index| reported[&file_of(index)]);
        let fingerprints = fingerprints(&unit, &calls, &shared);
        let shared = shared.into_iter().map(|index| (index, fingerprints[index])).collect();
        Module { unit, calls, rule_ids, own, shared }
    }
}

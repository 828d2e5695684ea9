//! Chooses the combinations to test.

use std::fmt;

use anyhow::Result;

use super::table::{self, Row};

/// One bug, and its innocent twin.
pub struct Case {
    pub(super) storage: Row,
    pub(super) place: Row,
    pub(super) access: Row,
    pub(super) route: Row,
}

impl Case {
    /// Every meaningful storage, place and access. The routes take turns: the full product would
    /// cost six times as much, and this way each route still meets every row of the other tables.
    pub(super) fn all() -> Result<Vec<Case>> {
        let (places, accesses) = (table::read("place")?, table::read("access")?);
        let routes = table::read("route")?;
        let mut cases = Vec::new();
        for (storage_number, storage) in table::read("storage")?.iter().enumerate() {
            for (place_number, place) in places.iter().enumerate() {
                let accesses = accesses.iter().filter(|row| is_meaningful(storage, place, row));
                let routes = routes.iter().cycle().skip(storage_number + place_number);
                cases.extend(accesses.zip(routes).map(|(access, route)| Case {
                    storage: storage.clone(),
                    place: place.clone(),
                    access: access.clone(),
                    route: route.clone(),
                }));
            }
        }
        Ok(cases)
    }

    /// How the report's title must start.
    pub(super) fn title(&self) -> Result<String> {
        Ok(format!("{} {}", self.storage.text("kind")?, self.access.text("title")?))
    }
}

fn is_meaningful(storage: &Row, place: &Row, access: &Row) -> bool {
    let writes = access.optional("title").is_some_and(|title| title.starts_with("WRITE"));
    storage.is("dead") == place.is("dead")
        && !(storage.is("read-only") && writes)
        && !(place.is("far") && access.is("call"))
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Case { storage, place, access, route } = self;
        write!(f, "{} / {} / {} / {}", storage.name, place.name, access.name, route.name)
    }
}

//! Where in an object the fields of one set are written.

use serde_json::Value;

use super::super::api::CLUSTER;
use super::super::owner::Prospect;
use crate::model::value::{entry, items, named, named_mut, text};
use crate::model::{Draft, Object, Problem, Result, name_some};

/// A set's, an Instance's or a Component's own spec, or an entry of a Cluster. All spell their fields alike.
pub struct Place<'a> {
    pub object: &'a Object,
    /// The component or sharding.
    pub part: Option<String>,
    /// The live sets below an owner.
    pub sets: Vec<&'a Object>,
    list: Option<&'static str>,
}

impl<'a> Place<'a> {
    pub fn whole(object: &'a Object) -> Self {
        Self { object, part: None, sets: Vec::new(), list: None }
    }

    pub fn is_sharding(&self) -> bool {
        self.list == Some("shardings")
    }

    /// The fields in `root`, which is the object as it is or as it is drafted.
    pub fn fields<'v>(&self, root: &'v Value) -> &'v Value {
        let Some(list) = self.list else { return &root["spec"] };
        let entry = named(&root["spec"][list], self.name()).unwrap_or(&Value::Null);
        if self.is_sharding() { &entry["template"] } else { entry }
    }

    pub fn drafted<'v>(&'v self, draft: &'v Draft) -> &'v Value {
        self.fields(draft.current(self.object))
    }

    pub fn edit<'d>(&self, draft: &'d mut Draft) -> Result<&'d mut Value> {
        let spec = entry(draft.edit(self.object), &["spec"]);
        let Some(list) = self.list else { return Ok(spec) };
        let found = spec.get_mut(list).and_then(|list| named_mut(list, self.name()));
        let found =
            found.ok_or_else(|| Problem::error(format!("{} has no component named {:?}", self.object, self.name())))?;
        Ok(if self.is_sharding() { entry(found, &["template"]) } else { found })
    }

    /// Empty for an object's own spec.
    pub fn name(&self) -> &str {
        self.part.as_deref().unwrap_or_default()
    }

    /// For a message.
    pub fn title(&self) -> String {
        if self.list.is_some() { format!("{} of {}", self.name(), self.object) } else { self.object.to_string() }
    }
}

/// The places of an owner whose content is `root`: all, or the one of `part`.
pub fn places<'a>(
    owner: &'a Object,
    root: &Value,
    part: Option<&str>,
    prospects: &'a [Prospect],
) -> Result<Vec<Place<'a>>> {
    let place = |list, name: &str| {
        let sets = prospects.iter().filter(|it| it.part.role == name).filter_map(|it| it.part.set.as_ref());
        Place { object: owner, part: Some(name.to_owned()), sets: sets.collect(), list }
    };
    let all: Vec<_> = if owner.is(&CLUSTER) {
        let entries = |list: &'static str| {
            items(&root["spec"][list]).iter().map(move |entry| place(Some(list), text(&entry["name"])))
        };
        entries("componentSpecs").chain(entries("shardings")).collect()
    } else {
        prospects.iter().map(|prospect| place(None, &prospect.part.role)).collect()
    };
    match part {
        Some(part) if all.iter().all(|place| place.name() != part) => {
            let problem = Problem::error(format!("{owner} has no component named {part:?}"));
            Err(problem.with_hint(format!("it has: {}", name_some(all.iter().map(Place::name)))))
        }
        _ => Ok(all.into_iter().filter(|place| part.is_none_or(|part| place.name() == part)).collect()),
    }
}

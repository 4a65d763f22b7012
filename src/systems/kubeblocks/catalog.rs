//! An add-on's definitions: from a topology, a prefix and a version to one definition and its images.

use std::collections::{BTreeMap, BTreeSet};

use regex_lite::Regex;
use serde_json::{Value, json};

use super::api::{DEFINITION, SHARDING, TOPOLOGIES, VERSION};
use crate::model::value::{items, named, set, text};
use crate::model::{Notice, Object, Overrides, Query, Reason, Selector, Snapshot, name_some};
use crate::sim::End;

/// One definition, and the releases that it may use.
#[derive(Clone)]
pub struct Catalog<'a> {
    pub name: String,
    /// Its spec, if it could be read.
    pub definition: Option<&'a Value>,
    pub snapshot: &'a Snapshot,
}

/// Images by the name of a container or of an action.
pub type Images<'a> = BTreeMap<&'a str, &'a str>;

impl<'a> Catalog<'a> {
    /// The list of definitions is large, so it is read only for a pattern that the controller has not resolved yet.
    pub fn queries(pattern: &str, is_resolved: bool, snapshot: &Snapshot) -> Vec<Query> {
        let is_name = pattern.chars().all(|it| it.is_ascii_alphanumeric() || "-.".contains(it));
        let mut queries = vec![Query::everywhere(VERSION, Selector::default())];
        if is_resolved && is_name && pattern.ends_with(char::is_alphanumeric) {
            queries.push(Query::named(DEFINITION, "", pattern));
        } else {
            queries.push(Query::everywhere(DEFINITION, Selector::default()));
            // A user who may not list definitions finds their names on the versions.
            let names = names_like(pattern, snapshot).into_iter().filter(|_| !snapshot.covers(&DEFINITION));
            queries.extend(names.map(|name| Query::named(DEFINITION, "", name)));
        }
        queries.into_iter().filter(|_| !pattern.is_empty()).map(Query::optional).collect()
    }

    pub fn of(name: &str, snapshot: &'a Snapshot) -> Self {
        let definition = snapshot.get(&DEFINITION, "", name).map(|definition| &definition.value()["spec"]);
        Self { name: name.to_owned(), definition, snapshot }
    }

    /// Null if it was not read.
    pub fn field(&self, name: &str) -> &'a Value {
        self.definition.map_or(&Value::Null, |definition| &definition[name])
    }

    pub fn container(&self, name: &str) -> Option<&'a Value> {
        let runtime = self.field("runtime");
        named(&runtime["containers"], name).or_else(|| named(&runtime["initContainers"], name))
    }

    pub fn images(&self, version: &str) -> Result<Images<'a>, End> {
        let releases: Vec<_> = self.releases().filter(|release| release["serviceVersion"] == version).collect();
        let has_own = items(&self.field("runtime")["containers"]).iter().all(|it| it["image"].is_string());
        if releases.is_empty() && !(self.field("serviceVersion") == version && has_own) {
            return Err(unknown(format!(
                "no ComponentVersion that was read gives the images of {} {version}",
                self.name
            )));
        }
        let mut images = Images::new();
        for (name, image) in releases.iter().flat_map(|release| release["images"].as_object()).flatten() {
            if images.insert(name, text(image)).is_some_and(|other| image != other) {
                return Err(unknown(format!("several releases give {name} an image for serviceVersion {version}")));
            }
        }
        Ok(images)
    }

    /// The image in which KubeBlocks' agent runs, where a release has one for an action.
    pub fn action_image(&self, images: &Images<'a>) -> Option<&'a str> {
        let actions = self.field("lifecycleActions").as_object()?;
        images.iter().find(|(name, _)| actions.keys().any(|it| it.eq_ignore_ascii_case(name))).map(|(_, image)| *image)
    }

    pub fn has_version(&self, version: &str) -> bool {
        self.versions().any(|known| is_version(version, known))
    }

    /// A pattern for another definition of the same add-on, which has this version.
    pub fn sibling_with(&self, version: &str) -> Option<&'a str> {
        let has_own = |spec: &&Value| items(&spec["compatibilityRules"]).iter().any(|rule| self.is_in(rule));
        self.snapshot.list_all(&VERSION).map(|it| &it.value()["spec"]).filter(has_own).find_map(|spec| {
            let has_it = |name: &Value| {
                named(&spec["releases"], text(name)).is_some_and(|it| is_version(version, text(&it["serviceVersion"])))
            };
            let rule =
                items(&spec["compatibilityRules"]).iter().find(|it| items(&it["releases"]).iter().any(has_it))?;
            items(&rule["compDefs"]).first().filter(|_| items(&rule["compDefs"]).len() == 1)?.as_str()
        })
    }

    fn versions(&self) -> impl Iterator<Item = &'a str> {
        let all = self.releases().map(|release| &release["serviceVersion"]).chain([self.field("serviceVersion")]);
        all.filter_map(Value::as_str)
    }

    fn is_in(&self, rule: &Value) -> bool {
        items(&rule["compDefs"]).iter().any(|pattern| fits(text(pattern), &self.name))
    }

    fn releases(&self) -> impl Iterator<Item = &'a Value> {
        self.snapshot.list_all(&VERSION).flat_map(move |version| {
            let spec = &version.value()["spec"];
            let rules = items(&spec["compatibilityRules"]).iter().filter(move |rule| self.is_in(rule));
            rules.flat_map(|rule| items(&rule["releases"])).filter_map(|name| named(&spec["releases"], text(name)))
        })
    }
}

/// Spells out `compDef` and `serviceVersion` as the Cluster's controller does. `running` has those of the Component.
///
/// The notice says that another version is taken, which was not asked for by name.
pub fn resolve(spec: &mut Value, running: &Value, snapshot: &Snapshot) -> Result<Option<Notice>, End> {
    let [pattern, asked] = ["compDef", "serviceVersion"].map(|field| text(&spec[field]).to_owned());
    let [definition, version] = ["compDef", "serviceVersion"].map(|field| text(&running[field]));
    if (definition, version) == (&pattern, &asked) {
        return Ok(None);
    }
    // An empty pattern is that of a topology which was not read.
    let mut names = if pattern.is_empty() { BTreeSet::new() } else { names_like(&pattern, snapshot) };
    if names.is_empty() && !definition.is_empty() && fits(&pattern, definition) {
        names.insert(definition);
    }
    let catalogs: Vec<_> = names.iter().map(|name| Catalog::of(name, snapshot)).collect();
    let offers = || catalogs.iter().flat_map(|it| it.versions().map(|version| (version, &it.name)));
    let best = offers().filter(|(offered, _)| is_version(&asked, offered)).max_by_key(|&(it, name)| (rank(it), name));
    let Some((chosen, name)) = best else {
        if let Some(name) = names.first().filter(|name| names.len() == 1 || **name == definition) {
            set(spec, &["compDef"], json!(name));
        }
        let known: BTreeSet<_> = offers().map(|(version, _)| (rank(version), version)).collect();
        let has_releases = catalogs.iter().any(|catalog| catalog.releases().next().is_some());
        return match names.first() {
            None if !pattern.is_empty() && snapshot.covers(&DEFINITION) => {
                let notice = Notice::new(Reason::NoSuchDefinition, format!("no ComponentDefinition fits {pattern:?}"));
                Err(End::Rejected(notice.with_hint("install its add-on, or correct componentDef")))
            }
            Some(_) if has_releases && !pattern.is_empty() => {
                let elsewhere = catalogs.iter().find_map(|catalog| catalog.sibling_with(&asked));
                let hint = elsewhere.map_or_else(
                    || format!("it has: {}", name_some(known.iter().rev().map(|(_, version)| version))),
                    |other| format!("that version needs componentDef: {other}, which --service-version sets too"),
                );
                let message = format!("{pattern} has no serviceVersion {asked}");
                Err(End::Rejected(Notice::new(Reason::NoSuchVersion, message).with_hint(hint)))
            }
            _ => Ok(None),
        };
    };
    set(spec, &["compDef"], json!(name));
    set(spec, &["serviceVersion"], json!(chosen));
    if pattern.is_empty() && asked.is_empty() && chosen != version {
        return Err(unknown("without a serviceVersion the latest of the topology is taken, which was not read".into()));
    }
    let message = format!("without a serviceVersion the Cluster takes the latest, which is {chosen} and not {version}");
    let is_surprise = asked.is_empty() && !version.is_empty() && chosen != version;
    Ok(is_surprise
        .then(|| Notice::new(Reason::LatestVersion, message).with_hint(format!("set serviceVersion: {version}"))))
}

/// Says so if data that `old` wrote may not be readable under `new`. Both have `compDef` and `serviceVersion`.
pub fn version_change(part: &str, old: &Value, new: &Value, snapshot: &Snapshot) -> Option<Notice> {
    let [from, to] = [old, new].map(|spec| text(&spec["serviceVersion"]));
    let (before, after) = (Overrides::parse_version(from)?, Overrides::parse_version(to)?);
    // MySQL 8.4 is another major version than 8.0, which its add-on shows by another definition.
    let is_other_line = before.1 != after.1
        && old["compDef"] != new["compDef"]
        && !Catalog::of(text(&old["compDef"]), snapshot).has_version(to);
    let how = match after < before {
        true => "down",
        false if before.0 != after.0 || is_other_line => "to another major version,",
        false => return None,
    };
    Some(Notice::new(Reason::VersionChange, format!("{part} goes {how} from {from} to {to} on the same volumes")))
}

/// The topology that a Cluster's spec names, or else its definition's default. Nothing if that was not read.
pub fn topology<'a>(cluster: &Value, snapshot: &'a Snapshot) -> Result<Option<&'a Value>, Notice> {
    let Some(definition) = snapshot.get(&TOPOLOGIES, "", text(&cluster["clusterDef"])) else { return Ok(None) };
    let (all, name) = (items(&definition.value()["spec"]["topologies"]), text(&cluster["topology"]));
    let found = all.iter().find(|it| if name.is_empty() { it["default"] == true } else { it["name"] == name });
    found.map(Some).ok_or_else(|| {
        Notice::new(Reason::NoSuchDefinition, format!("{definition} has no topology {name:?}"))
            .with_hint(format!("it has: {}", name_some(all.iter().map(|it| text(&it["name"])))))
    })
}

/// The spec of the ShardingDefinition that a name or pattern leads to.
pub fn sharding<'a>(pattern: &str, snapshot: &'a Snapshot) -> Option<&'a Value> {
    let like = || snapshot.list_all(&SHARDING).filter(|it| !pattern.is_empty() && fits(pattern, it.name())).last();
    Some(&snapshot.get(&SHARDING, "", pattern).or_else(like)?.value()["spec"])
}

/// The definitions that were read, or that a ComponentVersion names. A whole name means that one alone.
fn names_like<'a>(pattern: &str, snapshot: &'a Snapshot) -> BTreeSet<&'a str> {
    let labels = snapshot.list_all(&VERSION).flat_map(|version| &version.meta().labels);
    let served = labels.filter(|(key, value)| key == value).map(|(name, _)| name.as_str());
    let all: BTreeSet<_> = snapshot.list_all(&DEFINITION).map(Object::name).chain(served).collect();
    all.iter()
        .filter(|name| if all.contains(pattern) { **name == pattern } else { fits(pattern, name) })
        .copied()
        .collect()
}

/// A definition is named by a prefix or by a regular expression.
pub fn fits(pattern: &str, name: &str) -> bool {
    name.starts_with(pattern)
        || (regex_lite::escape(pattern) != pattern.replace('-', "\\-")
            && Regex::new(pattern).is_ok_and(|regex| regex.is_match(name)))
}

/// No version asks for any, and one without a suffix for any suffix.
pub fn is_version(asked: &str, offered: &str) -> bool {
    let numbers = Overrides::parse_version;
    asked.is_empty()
        || asked == offered
        || (!asked.contains('-') && numbers(asked).is_some_and(|it| Some(it) == numbers(offered)))
}

/// A release outranks its own prereleases.
fn rank(version: &str) -> impl Ord + Copy {
    (Overrides::parse_version(version), !version.contains('-'), version)
}

pub fn unknown(message: String) -> End {
    let hint = "let this user read the add-on's definitions, or add its rendered chart to the snapshot";
    End::Unknown(Notice::new(Reason::ImagesUnknown, message).with_hint(hint))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_pattern_is_a_prefix_and_any_other_an_expression() {
        let fits = |pattern| fits(pattern, "apecloud-mysql-8.0-1.0.0");
        assert_eq!(["apecloud-my", r"^apecloud-mysql-\d+", "redis|mysql", "mysql-8.0"].map(fits), [true; 4]);
        assert_eq!(["mysql-", r"^mysql-\d+", "apecloud-mysql-5.7", "("].map(fits), [false; 4]);
    }
}

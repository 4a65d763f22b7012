//! What the ComponentDefinition and the ComponentVersions say about a component.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::model::value::{items, named, text};
use crate::model::{Notice, Object, Overrides, Read, Reason, Selector, Snapshot, name_some};
use crate::sim::End;
use crate::systems::kubeblocks::api::{DEFINITION, VERSION};

pub struct Catalog<'a> {
    /// The definition's name.
    pub name: String,
    /// Its spec, if it could be read.
    pub definition: Option<&'a Value>,
    versions: Vec<&'a Object>,
}

/// Images by the name of a container or of an action.
pub type Images<'a> = BTreeMap<&'a str, &'a str>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    No,
    /// The pattern is a regular expression whose literal start fits.
    Perhaps,
    Yes,
}

impl<'a> Catalog<'a> {
    /// The controller labels each ComponentVersion with the names of the definitions that it serves.
    pub fn reads(definition: &str) -> Vec<Read> {
        let is_name =
            !definition.is_empty() && definition.chars().all(|it| it.is_ascii_alphanumeric() || "-.".contains(it));
        let versions = Read::everywhere(VERSION, Selector::default().and_exists(definition));
        let reads = [Read::named(DEFINITION, "", definition), versions].map(Read::optional);
        reads.into_iter().filter(|_| is_name && definition.ends_with(char::is_alphanumeric)).collect()
    }

    pub fn of(name: &str, snapshot: &'a Snapshot) -> Self {
        let serves = |version: &&Object| version.is_manifest() || version.label(name).is_some();
        Self {
            name: name.to_owned(),
            definition: snapshot.get(&DEFINITION, "", name).map(|definition| &definition.value()["spec"]),
            versions: snapshot.list_all(&VERSION).filter(serves).collect(),
        }
    }

    /// Whether `pattern` leads to this definition and to no other that is known.
    pub fn is_named_by(&self, pattern: &str) -> bool {
        let mut siblings =
            self.versions.iter().flat_map(|version| &version.meta().labels).filter(|(key, value)| key == value);
        pattern == self.name
            || (fit(pattern, &self.name) == Match::Yes
                && siblings.all(|(name, _)| *name == self.name || fit(pattern, name) == Match::No))
    }

    /// A container of the definition.
    pub fn container(&self, name: &str) -> Option<&'a Value> {
        let runtime = &self.definition?["runtime"];
        named(&runtime["containers"], name).or_else(|| named(&runtime["initContainers"], name))
    }

    /// The version that a Cluster gets when it names none.
    pub fn latest_version(&self) -> Result<&'a str, End> {
        let latest =
            self.releases().max_by_key(|(release, _)| Overrides::parse_version(text(&release["serviceVersion"])));
        match (latest, self.definition) {
            (Some((release, Match::Yes)), _) => Ok(text(&release["serviceVersion"])),
            (None, Some(definition)) if self.versions.is_empty() => Ok(text(&definition["serviceVersion"])),
            _ => Err(unknown(format!(
                "without a serviceVersion the latest one of {} is taken, which is not known",
                self.name
            ))),
        }
    }

    pub fn images(&self, version: &str) -> Result<Images<'a>, End> {
        let releases: Vec<_> = self.releases().map(|(release, _)| release).collect();
        let wanted = || releases.iter().filter(|release| release["serviceVersion"] == version);
        if wanted().next().is_none() {
            return Err(self.no_release(version, &releases));
        }
        let mut images = Images::new();
        for (name, image) in wanted().flat_map(|release| release["images"].as_object()).flatten() {
            if images.insert(name, text(image)).is_some_and(|other| image != other) {
                return Err(unknown(format!("several releases give {name} an image for serviceVersion {version}")));
            }
        }
        Ok(images)
    }

    fn no_release(&self, version: &str, releases: &[&Value]) -> End {
        let known: Vec<_> = releases.iter().map(|release| text(&release["serviceVersion"])).collect();
        let is_own = self.definition.is_none_or(|definition| definition["serviceVersion"] == version);
        if known.is_empty() || is_own || known.iter().any(|known| known.starts_with(version.trim_start_matches('v'))) {
            return unknown(format!("no ComponentVersion that was read gives the images of {} {version}", self.name));
        }
        let notice = Notice::new(Reason::NoSuchVersion, format!("{} has no serviceVersion {version}", self.name));
        End::Rejected(notice.with_hint(format!("it has: {}", name_some(known))))
    }

    /// The releases that this definition may use.
    fn releases(&self) -> impl Iterator<Item = (&'a Value, Match)> {
        self.versions.iter().flat_map(move |version| {
            let spec = &version.value()["spec"];
            items(&spec["compatibilityRules"]).iter().flat_map(move |rule| {
                let best = items(&rule["compDefs"]).iter().map(|pattern| fit(text(pattern), &self.name)).max();
                let names = items(&rule["releases"]).iter().filter(move |_| best > Some(Match::No));
                names.filter_map(move |name| Some((named(&spec["releases"], text(name))?, best?)))
            })
        })
    }
}

fn unknown(message: String) -> End {
    let hint = "let this user read ComponentDefinitions and ComponentVersions, or add them to the snapshot";
    End::Unknown(Notice::new(Reason::ImagesUnknown, message).with_hint(hint))
}

/// A definition is named by a prefix or by a regular expression.
fn fit(pattern: &str, name: &str) -> Match {
    let plain = pattern.strip_prefix('^').unwrap_or(pattern).replace("\\.", ".");
    let plain = plain.strip_suffix(".*$").or(plain.strip_suffix(".*")).unwrap_or(&plain);
    match plain.find(['\\', '[', '(', '{', '*', '+', '?', '|', '$']) {
        None if name.starts_with(plain) => Match::Yes,
        None => Match::No,
        Some(_) if plain.strip_suffix('$') == Some(name) => Match::Yes,
        Some(_) if plain.contains('|') => Match::Perhaps,
        // A quantifier applies to the character before it.
        Some(end) if plain.get(..end.saturating_sub(1)).is_some_and(|start| name.starts_with(start)) => Match::Perhaps,
        Some(_) => Match::No,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_that_cannot_be_decided_is_never_a_yes() {
        let fits = |pattern| fit(pattern, "mysql-8.0-1.0.0");
        assert_eq!(["mysql-8.0", r"^mysql-8\.0.*$", "^mysql-8.0-1.0.0$"].map(fits), [Match::Yes; 3]);
        assert_eq!([r"^mysql-\d+", "redis|mysql"].map(fits), [Match::Perhaps; 2]);
        assert_eq!(["mysql-5.7", r"^redis-\d+"].map(fits), [Match::No; 2]);
    }
}

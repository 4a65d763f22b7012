//! Where in an object a field is.

use std::fmt::{self, Display};
use std::sync::Arc;

use serde::{Serialize, Serializer};

/// Such as `spec.template.spec.containers[db].env[MODE]`.
///
/// A pattern is a path as it is written, where `*` stands for any one field or key.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FieldPath(Arc<[Segment]>);

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Segment {
    Field(Arc<str>),
    /// The name or index of a list's item, or a key that the user chose. It may hold any character.
    Key(Arc<str>),
}

impl Segment {
    pub fn name(&self) -> &str {
        let (Self::Field(name) | Self::Key(name)) = self;
        name
    }
}

impl FieldPath {
    pub fn field(&self, name: &str) -> Self {
        self.0.iter().cloned().chain([Segment::Field(name.into())]).collect()
    }

    pub fn key(&self, key: impl Display) -> Self {
        self.0.iter().cloned().chain([Segment::Key(key.to_string().into())]).collect()
    }

    pub fn join(&self, below: impl Into<Self>) -> Self {
        self.0.iter().chain(below.into().segments()).cloned().collect()
    }

    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// The name of the outermost field; empty for the root.
    pub fn first(&self) -> &str {
        self.0.first().map_or("", Segment::name)
    }

    pub fn last(&self) -> &str {
        self.0.last().map_or("", Segment::name)
    }

    pub fn parent(&self) -> Self {
        Self(self.0[..self.0.len().saturating_sub(1)].into())
    }

    /// The key that follows the first field with this name: `db` for `containers`.
    pub fn key_in(&self, field: &str) -> Option<&str> {
        self.0.windows(2).find_map(|pair| match pair {
            [Segment::Field(name), Segment::Key(key)] if **name == *field => Some(&**key),
            _ => None,
        })
    }

    /// Whether this is `outer` or lies below it.
    pub fn starts_with(&self, outer: &Self) -> bool {
        self.0.starts_with(&outer.0)
    }

    pub fn matches(&self, pattern: &str) -> bool {
        self.matched(0, pattern) == Some(self.0.len())
    }

    /// Whether it matches the pattern, or lies below a path that does.
    pub fn is_within(&self, pattern: &str) -> bool {
        self.matched(0, pattern).is_some()
    }

    /// What is left below the pattern.
    pub fn below(&self, pattern: &str) -> Option<Self> {
        Some(Self(self.0[self.matched(0, pattern)?..].into()))
    }

    pub fn contains(&self, pattern: &str) -> bool {
        (0..self.0.len()).any(|start| self.matched(start, pattern).is_some())
    }

    pub fn ends_with(&self, pattern: &str) -> bool {
        (0..self.0.len()).any(|start| self.matched(start, pattern) == Some(self.0.len()))
    }

    /// Where the pattern ends, if it fits from `start` on.
    fn matched(&self, start: usize, pattern: &str) -> Option<usize> {
        parse(pattern).try_fold(start, |at, (is_key, name)| {
            let segment = self.0.get(at).filter(|segment| matches!(segment, Segment::Key(_)) == is_key)?;
            (name == "*" || name == segment.name()).then_some(at + 1)
        })
    }
}

/// Each name, and whether it is a key.
fn parse(text: &str) -> impl Iterator<Item = (bool, &str)> {
    text.split(']').flat_map(|piece| {
        let (fields, key) = piece.split_once('[').map_or((piece, None), |(fields, key)| (fields, Some((true, key))));
        fields.split('.').filter(|name| !name.is_empty()).map(|name| (false, name)).chain(key)
    })
}

/// For paths that the source spells out. A name from an object goes in by [`FieldPath::key`].
impl From<&str> for FieldPath {
    fn from(text: &str) -> Self {
        parse(text).map(|(is_key, name)| if is_key { Segment::Key } else { Segment::Field }(name.into())).collect()
    }
}

impl From<&Self> for FieldPath {
    fn from(path: &Self) -> Self {
        path.clone()
    }
}

impl FromIterator<Segment> for FieldPath {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        Self(segments.into_iter().collect())
    }
}

impl Display for FieldPath {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(at, segment)| match segment {
            Segment::Key(key) => write!(out, "[{key}]"),
            Segment::Field(name) if at == 0 => out.write_str(name),
            Segment::Field(name) => write!(out, ".{name}"),
        })
    }
}

impl Serialize for FieldPath {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_never_passes_for_the_fields_that_it_spells() {
        let variable = FieldPath::from("spec.containers[db].env").key("x].image");
        assert_eq!(variable.to_string(), "spec.containers[db].env[x].image]");
        assert!(variable.matches("spec.containers[*].env[*]") && variable.is_within("spec.containers"));
        assert!(!variable.contains("image") && !variable.is_within("spec.container"));
        assert_eq!(variable.key_in("env"), Some("x].image"));
    }
}

//! Reading and editing JSON without the panics of `Value`'s mutable index.

use std::fmt;

use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

/// The items of a list; none if it is not one.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn items_mut(list: &mut Value) -> &mut [Value] {
    list.as_array_mut().map_or(&mut [], Vec::as_mut_slice)
}

/// The text of a string; empty if it is not one.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A whole number from 0.
pub fn count(value: &Value) -> Option<usize> {
    usize::try_from(value.as_u64()?).ok()
}

/// The item of a list that has this `name`.
pub fn named<'a>(list: &'a Value, name: &str) -> Option<&'a Value> {
    items(list).iter().find(|item| item["name"] == name)
}

pub fn named_mut<'a>(list: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    items_mut(list).iter_mut().find(|item| item["name"] == name)
}

/// The value at a path of keys, made null, with its parents, if it is missing.
pub fn entry<'a>(root: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(root, |parent, key| {
        if !parent.is_object() {
            *parent = Value::Object(Map::new());
        }
        &mut parent[key]
    })
}

pub fn set(root: &mut Value, path: &[&str], value: Value) {
    *entry(root, path) = value;
}

/// Sets a value only where there is none.
pub fn set_default(root: &mut Value, path: &[&str], value: Value) {
    let slot = entry(root, path);
    if slot.is_null() {
        *slot = value;
    }
}

pub fn remove(root: &mut Value, path: &[&str]) -> Option<Value> {
    let (last, parents) = path.split_last()?;
    parents.iter().try_fold(root, |parent, key| parent.get_mut(key))?.as_object_mut()?.remove(*last)
}

/// Calls `visit` on each value that exists at a dotted path, where `*` is every item of a list.
pub fn visit_mut(root: &mut Value, path: &str, visit: &mut dyn FnMut(&mut Value)) {
    if path.is_empty() {
        return visit(root);
    }
    let (key, rest) = path.split_once('.').unwrap_or((path, ""));
    if key == "*" {
        items_mut(root).iter_mut().for_each(|item| visit_mut(item, rest, visit));
    } else if let Some(child) = root.get_mut(key).filter(|child| !child.is_null()) {
        visit_mut(child, rest, visit);
    }
}

/// Kubernetes' `IntOrString`, as budgets and partitions use it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IntOrString {
    Count(usize),
    Percent(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Up,
    Down,
}

impl IntOrString {
    /// Nothing unless it is a whole number from 0, or one followed by `%`.
    pub fn from_value(value: &Value) -> Option<Self> {
        let small = |number: u64| i32::try_from(number).ok().and_then(|number| usize::try_from(number).ok());
        match value {
            Value::Number(number) => small(number.as_u64()?).map(Self::Count),
            Value::String(text) => small(text.strip_suffix('%')?.parse().ok()?).map(Self::Percent),
            _ => None,
        }
    }

    pub fn of(self, total: usize, rounding: Rounding) -> usize {
        match (self, rounding) {
            (Self::Count(count), _) => count,
            (Self::Percent(percent), Rounding::Up) => percent.saturating_mul(total).div_ceil(100),
            (Self::Percent(percent), Rounding::Down) => percent.saturating_mul(total) / 100,
        }
    }
}

impl<'de> Deserialize<'de> for IntOrString {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(input)?;
        let refuse =
            || serde::de::Error::custom(format!("{value} is neither a count from 0 nor a percentage such as \"25%\""));
        Self::from_value(&value).ok_or_else(refuse)
    }
}

impl fmt::Display for IntOrString {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Count(count) => write!(out, "{count}"),
            Self::Percent(percent) => write!(out, "{percent}%"),
        }
    }
}

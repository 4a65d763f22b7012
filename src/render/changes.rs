//! A changed field in few words.

use serde_json::Value;

use super::text::cut;
use crate::model::value::text;
use crate::model::{FieldChange, FieldPath, Segment, redact};

/// Leaves out the steps that every path to a pod has: `spec.template.spec.containers[db].image` is `db.image`.
pub fn short_path(path: &FieldPath) -> String {
    let steps: Vec<_> = path.segments().chunk_by(|_, next| matches!(next, Segment::Key(_))).collect();
    let shortened = steps.iter().enumerate().flat_map(|(index, &step)| {
        let Some(next) = steps.get(index + 1) else { return step.to_vec() };
        let is_wrapper = |name: &str| name == "template" || name.ends_with("Template") || name.ends_with("Pattern");
        let leads_on = next[0].name() != "metadata" && index + 2 < steps.len();
        match step {
            [Segment::Field(name)] if name == "spec" || name == "metadata" || (is_wrapper(name) && leads_on) => {
                Vec::new()
            }
            [list, Segment::Key(name)] if list.name() == "containers" => vec![Segment::Field(name.clone())],
            _ => step.to_vec(),
        }
    });
    shortened.collect::<FieldPath>().to_string()
}

/// `old -> new`, without credentials.
pub fn transition(change: &FieldChange, is_wide: bool) -> String {
    let (from, to) = redact::sides(change);
    let (from, to) = (describe(&from), describe(&to));
    let longest = if is_wide { 190 } else { 60 };
    // A long start that both share would push the difference out of sight.
    let shared = from.chars().zip(to.chars()).take_while(|(old, new)| old == new).count();
    let is_long = from.chars().count().max(to.chars().count()) > longest;
    let skipped = if is_long && shared > longest / 2 { shared - longest / 4 } else { 0 };
    let shorten = |side: &str| {
        let rest: String = side.chars().skip(skipped).collect();
        cut(&if skipped > 0 { format!("…{rest}") } else { rest }, longest)
    };
    format!("{} -> {}", shorten(&from), shorten(&to))
}

fn describe(value: &Value) -> String {
    let is_variable = value.as_object().is_some_and(|fields| fields.len() == 2 && fields.contains_key("name"));
    match value {
        Value::Null => "(none)".to_owned(),
        Value::String(text) if !text.is_empty() && text.trim() == text => text.clone(),
        Value::Object(_) if is_variable && value["value"].is_string() => describe(&value["value"]),
        Value::Object(_) if is_variable && value["valueFrom"]["secretKeyRef"].is_object() => {
            let source = &value["valueFrom"]["secretKeyRef"];
            format!("key {} of secret/{}", text(&source["key"]), text(&source["name"]))
        }
        _ => flow(value),
    }
}

/// Like JSON, but with spaces to break at and without quotes around keys.
fn flow(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| *key != "name");
            let fields: Vec<_> = fields.iter().map(|(key, field)| format!("{key}: {}", flow(field))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        _ => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_keep_what_tells_them_apart() {
        for (path, short) in [
            ("spec.template.spec.containers[db].env[MODE]", "db.env[MODE]"),
            ("spec.template.spec.containers[side]", "containers[side]"),
            ("spec.template.spec.initContainers[db].image", "initContainers[db].image"),
            ("spec.template.metadata.labels[a.spec.io/b]", "template.labels[a.spec.io/b]"),
            ("spec.replicas", "replicas"),
        ] {
            assert_eq!(short_path(&path.into()), short);
        }
    }

    #[test]
    fn a_difference_at_the_end_of_long_values_is_visible() {
        let image = |tag| json!(format!("{}:{tag}", "registry/".repeat(30)));
        let shown =
            transition(&FieldChange { path: "image".into(), from: image(1), to: image(2), effect: None }, false);
        assert_eq!(shown, "…stry/registry/:1 -> …stry/registry/:2");
    }
}

//! Pod templates, which every system has.

use serde_json::{Value, json};

use crate::model::value::{items_mut, set, text};
use crate::model::{MAX_REPLICAS, Problem, Result};

/// Sets the image of the containers and init containers called `container`, or of all for `*`.
///
/// Returns how many there were, and adds the name of every container to `seen`.
pub fn set_image(pod_template: &mut Value, container: &str, image: &str, seen: &mut Vec<String>) -> usize {
    let mut matched = 0;
    for list in ["/spec/containers", "/spec/initContainers"] {
        for each in pod_template.pointer_mut(list).map(items_mut).unwrap_or_default() {
            let name = text(&each["name"]).to_owned();
            if container == "*" || name == container {
                set(each, &["image"], json!(image));
                matched += 1;
            }
            if !seen.contains(&name) {
                seen.push(name);
            }
        }
    }
    matched
}

/// The error for an `--image` that matched nothing in `holder`.
pub fn no_such_container(holder: impl std::fmt::Display, container: &str, seen: &[String]) -> Problem {
    Problem::error(format!("{holder} has no container named {container:?}"))
        .with_hint(format!("its containers are: {}", seen.join(", ")))
}

/// Reads a count of instances or pods at `path` of `holder`. Nothing if the field is absent.
pub fn replica_count(value: &Value, holder: impl std::fmt::Display, path: &str) -> Result<Option<usize>> {
    match crate::model::value::count(value) {
        Some(count) if count <= MAX_REPLICAS => Ok(Some(count)),
        None if value.is_null() => Ok(None),
        _ => Err(Problem::error(format!("{holder}: {path} is {value}"))
            .with_hint(format!("give a whole number from 0 to {MAX_REPLICAS}"))),
    }
}

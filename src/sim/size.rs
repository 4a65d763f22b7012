//! The limit on how much one command simulates, judged from the counts in specs before any member is made.

use serde_json::Value;

use super::Registry;
use crate::model::value::{count, items};
use crate::model::{MAX_PODS, MAX_REPLICAS, Object, Problem, Result, name_some};

/// The fields that multiply all below them.
const COUNTS: [&str; 3] = ["replicas", "shards", "size"];

impl Registry {
    pub fn check_size<'a>(&self, workloads: impl IntoIterator<Item = &'a Object>) -> Result<()> {
        let sized =
            |object: &'a Object| Some((pods(&object.value()["spec"], self.of(object)?.layout().nests)?, object));
        let mut sizes: Vec<_> = workloads.into_iter().filter_map(sized).collect();
        let total = sizes.iter().fold(0, |sum: usize, (pods, _)| sum.saturating_add(*pods));
        if total <= MAX_PODS {
            return Ok(());
        }
        sizes.sort_by_key(|(pods, _)| std::cmp::Reverse(*pods));
        let names = name_some(sizes.iter().map(|(_, object)| object));
        Err(Problem::error(format!("{total} pods are more than {MAX_PODS}, the limit of one command: {names}"))
            .with_hint("check the counts, or take fewer workloads at a time"))
    }
}

/// Nothing where no count is given. One that is too large by itself is refused later, with its field.
fn pods(holder: &Value, nests: &[&str]) -> Option<usize> {
    let inner = nests.iter().filter_map(|key| holder.get(key)).flat_map(|inner| match inner {
        Value::Array(_) => items(inner).iter().map(|item| pods(item, nests).unwrap_or(1)).collect(),
        _ => Vec::from_iter(pods(inner, nests)),
    });
    let own = COUNTS.iter().filter_map(|key| count(&holder[key])).filter(|count| *count <= MAX_REPLICAS);
    own.chain(inner.reduce(usize::saturating_add)).reduce(usize::saturating_mul)
}

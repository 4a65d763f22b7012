//! The names that a set wants, and the template of each.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::spec::SetSpec;
use crate::model::{Notice, Reason};

/// The flat ordinals that each template holds, by its name.
pub type Assigned = BTreeMap<String, BTreeSet<i32>>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WantedName {
    pub name: String,
    /// Empty for the default template.
    pub template: String,
}

struct Demand<'a> {
    template: &'a str,
    replicas: usize,
    ordinals: &'a Ordinals,
}

/// Orders `db-9` before `db-10`, and the default template's names before those of named ones.
pub fn sort_key(name: &str) -> (&str, i32) {
    name.rsplit_once('-').and_then(|(prefix, suffix)| Some((prefix, suffix.parse().ok()?))).unwrap_or((name, -1))
}

/// In ascending order. The error is the reason for which the controller refuses the spec.
pub fn desired(set: &str, spec: &SetSpec, assigned: &Assigned) -> Result<Vec<WantedName>, Notice> {
    let demands = demands(spec)?;
    let mut names = if spec.flat_instance_ordinal {
        flat(set, spec, demands, assigned)?
    } else {
        by_template(set, spec, &demands)?
    };
    names.sort_by(|left, right| sort_key(&left.name).cmp(&sort_key(&right.name)));
    match names.iter().zip(names.iter().skip(1)).find(|(slot, next)| slot.name == next.name) {
        Some((slot, _)) => Err(invalid(format!("two templates both make {}", slot.name), "rename one of them")),
        None => Ok(names),
    }
}

/// What the controller records after handing out these slots.
pub fn assignment(names: &[WantedName]) -> Assigned {
    let mut assigned = Assigned::new();
    for slot in names {
        assigned.entry(slot.template.clone()).or_default().insert(sort_key(&slot.name).1);
    }
    assigned
}

fn invalid(message: impl Into<String>, hint: &str) -> Notice {
    Notice::new(Reason::InvalidTemplates, message).with_hint(hint)
}

fn demands(spec: &SetSpec) -> Result<Vec<Demand<'_>>, Notice> {
    let named = spec.instances.iter().map(|template| Demand {
        template: &template.name,
        replicas: template.replicas.unwrap_or(1),
        ordinals: &template.ordinals,
    });
    let mut demands: Vec<_> = named.collect();
    let mut seen = BTreeSet::new();
    if let Some(twin) = demands.iter().find(|demand| !seen.insert(demand.template)) {
        return Err(invalid(format!("two instance templates are named {:?}", twin.template), "rename one of them"));
    }
    let asked = demands.iter().fold(0, |sum, demand| demand.replicas.saturating_add(sum));
    match spec.replicas.checked_sub(asked) {
        None => {
            let message = format!("the instance templates ask for {asked} replicas, but the set has {}", spec.replicas);
            return Err(invalid(message, "lower the templates' replicas too, or use scale --remove"));
        }
        Some(0) => {}
        Some(replicas) => demands.push(Demand { template: "", replicas, ordinals: &spec.ordinals }),
    }
    Ok(demands)
}

impl Demand<'_> {
    fn title(&self) -> String {
        if self.template.is_empty() { "the default template".to_owned() } else { format!("template {}", self.template) }
    }

    fn shortage(&self, usable: usize) -> Notice {
        let message = format!("{} needs {} ordinals, but lists {usable} that are online", self.title(), self.replicas);
        invalid(message, "list more ordinals, or ask for fewer replicas")
    }

    fn slot(&self, name: String) -> WantedName {
        WantedName { name, template: self.template.to_owned() }
    }
}

fn by_template(set: &str, spec: &SetSpec, demands: &[Demand]) -> Result<Vec<WantedName>, Notice> {
    let offline: BTreeSet<_> = spec.offline_instances.iter().collect();
    let mut names = Vec::new();
    for demand in demands {
        let prefix = if demand.template.is_empty() { set.to_owned() } else { format!("{set}-{}", demand.template) };
        let from_zero = (0..=i32::MAX).take_while(|_| !demand.ordinals.is_listed());
        let candidates = demand.ordinals.iter().chain(from_zero).map(|ordinal| format!("{prefix}-{ordinal}"));
        let online: Vec<_> = candidates.filter(|name| !offline.contains(name)).take(demand.replicas).collect();
        if online.len() < demand.replicas {
            return Err(demand.shortage(online.len()));
        }
        names.extend(online.into_iter().map(|name| demand.slot(name)));
    }
    Ok(names)
}

fn flat(set: &str, spec: &SetSpec, mut demands: Vec<Demand>, assigned: &Assigned) -> Result<Vec<WantedName>, Notice> {
    let offline = offline_ordinals(spec)?;
    let listed = listed_ordinals(&demands, &offline)?;
    let holders: BTreeMap<_, _> =
        assigned.iter().flat_map(|(template, held)| held.iter().map(move |&ordinal| (ordinal, template))).collect();
    let mut free = listed.gaps().filter(|ordinal| !offline.contains(ordinal) && !holders.contains_key(ordinal));
    demands.sort_by_key(|demand| demand.template);
    let mut names = Vec::new();
    for demand in &demands {
        let is_listed = demand.ordinals.is_listed();
        let fits = |ordinal: i32| if is_listed { demand.ordinals.contains(ordinal) } else { !listed.contains(ordinal) };
        let held = assigned.get(demand.template).into_iter().flatten().copied();
        let mut ordinals: Vec<_> =
            held.filter(|ordinal| fits(*ordinal) && !offline.contains(ordinal)).take(demand.replicas).collect();
        let missing = demand.replicas - ordinals.len();
        if is_listed {
            // An ordinal moves between the default template and a named one, never between two named ones.
            let may_take = |ordinal: &i32| {
                holders.get(ordinal).is_none_or(|holder| holder.is_empty() != demand.template.is_empty())
            };
            let takeable = demand.ordinals.iter().filter(|ordinal| !offline.contains(ordinal) && may_take(ordinal));
            ordinals.extend(takeable.take(missing));
        } else {
            ordinals.extend(free.by_ref().take(missing));
        }
        if ordinals.len() < demand.replicas {
            let message = format!("{} wants ordinals that another template holds", demand.title());
            return Err(
                Notice::new(Reason::OrdinalsTaken, message).with_hint("give them to the default template first")
            );
        }
        names.extend(ordinals.into_iter().map(|ordinal| demand.slot(format!("{set}-{ordinal}"))));
    }
    Ok(names)
}

/// With flat ordinals only the number in an offline name counts.
fn offline_ordinals(spec: &SetSpec) -> Result<BTreeSet<i32>, Notice> {
    let ordinal = |name: &String| match sort_key(name) {
        (_, ..0) => Err(invalid(format!("the offline instance {name:?} ends in no ordinal"), "correct that name")),
        (_, ordinal) => Ok(ordinal),
    };
    spec.offline_instances.iter().map(ordinal).collect()
}

fn listed_ordinals(demands: &[Demand], offline: &BTreeSet<i32>) -> Result<Ordinals, Notice> {
    for demand in demands {
        if demand.ordinals.has_reversed_range || demand.ordinals.iter().next().is_some_and(i32::is_negative) {
            let message = format!("{} lists a negative ordinal or a reversed range", demand.title());
            return Err(invalid(message, "correct its ordinals"));
        }
        let usable = demand.ordinals.iter().filter(|ordinal| !offline.contains(ordinal)).take(demand.replicas).count();
        if demand.ordinals.is_listed() && usable < demand.replicas {
            return Err(demand.shortage(usable));
        }
    }
    let listed = Ordinals::union(demands.iter().map(|demand| demand.ordinals));
    if listed.count() < demands.iter().map(|demand| demand.ordinals.count()).sum() {
        return Err(invalid("two templates list the same ordinal", "list each ordinal once"));
    }
    Ok(listed)
}

/// The union of `discrete` and `ranges`. An empty one means "unlisted".
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "Written")]
pub struct Ordinals {
    /// Inclusive, ascending and disjoint.
    spans: Vec<(i32, i32)>,
    pub has_reversed_range: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Written {
    discrete: Vec<i32>,
    ranges: Vec<Range>,
}

#[derive(Deserialize)]
struct Range {
    start: i32,
    end: i32,
}

impl From<Written> for Ordinals {
    fn from(written: Written) -> Self {
        let (ranges, reversed): (Vec<_>, Vec<_>) = written.ranges.iter().partition(|range| range.start <= range.end);
        let singles = written.discrete.iter().map(|&ordinal| (ordinal, ordinal));
        let spans = merge(ranges.iter().map(|range| (range.start, range.end)).chain(singles).collect());
        Self { spans, has_reversed_range: !reversed.is_empty() }
    }
}

impl Ordinals {
    pub fn union<'a>(lists: impl IntoIterator<Item = &'a Self>) -> Self {
        let spans = merge(lists.into_iter().flat_map(|list| list.spans.iter().copied()).collect());
        Self { spans, has_reversed_range: false }
    }

    pub fn is_listed(&self) -> bool {
        !self.spans.is_empty()
    }

    pub fn count(&self) -> u64 {
        self.spans.iter().map(|(start, end)| u64::from(end.abs_diff(*start)) + 1).sum()
    }

    pub fn contains(&self, ordinal: i32) -> bool {
        let position = self.spans.partition_point(|&(_, end)| end < ordinal);
        self.spans.get(position).is_some_and(|&(start, _)| start <= ordinal)
    }

    /// In ascending order.
    pub fn iter(&self) -> impl Iterator<Item = i32> + '_ {
        self.spans.iter().flat_map(|&(start, end)| start..=end)
    }

    /// The ordinals from 0 that are not in the list, in ascending order.
    fn gaps(&self) -> impl Iterator<Item = i32> + '_ {
        let starts = std::iter::once(0).chain(self.spans.iter().map(|(_, end)| end.saturating_add(1)));
        let ends = self.spans.iter().map(|&(start, _)| start).chain([i32::MAX]);
        starts.zip(ends).flat_map(|(start, end)| start.max(0)..end)
    }
}

fn merge(mut spans: Vec<(i32, i32)>) -> Vec<(i32, i32)> {
    spans.sort_unstable();
    spans.dedup_by(|next, kept| {
        let overlaps = next.0 <= kept.1;
        if overlaps {
            kept.1 = kept.1.max(next.1);
        }
        overlaps
    });
    spans
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn names(replicas: usize, spec: Value, assigned: Value) -> Result<String, Reason> {
        let spec = SetSpec { replicas, ..serde_json::from_value(spec).unwrap() };
        let names = desired("db", &spec, &serde_json::from_value(assigned).unwrap()).map_err(|notice| notice.code)?;
        Ok(names.iter().map(|slot| format!("{}{}", slot.name, slot.template)).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn an_offline_name_is_replaced_by_the_next_ordinal() {
        let spec = json!({"offlineInstances": ["db-0", "other-1"], "instances": [{"name": "a"}]});
        assert_eq!(names(3, spec, json!({})).unwrap(), "db-1 db-2 db-a-0a");
    }

    #[test]
    fn a_flat_offline_name_counts_by_its_number() {
        let spec = json!({"flatInstanceOrdinal": true, "offlineInstances": ["other-1"]});
        assert_eq!(names(2, spec, json!({})).unwrap(), "db-0 db-2");
    }

    #[test]
    fn an_ordinal_that_is_given_up_is_not_free_at_once() {
        let spec = json!({"flatInstanceOrdinal": true, "instances": [{"name": "a"}]});
        assert_eq!(names(2, spec, json!({"": [0, 1]})).unwrap(), "db-0 db-2a");
    }

    #[test]
    fn an_ordinal_cannot_move_between_named_templates() {
        let spec = json!({"flatInstanceOrdinal": true, "instances": [{"name": "b", "ordinals": {"discrete": [1]}}]});
        assert_eq!(names(2, spec.clone(), json!({"": [0, 1]})).unwrap(), "db-0 db-1b");
        assert_eq!(names(2, spec, json!({"": [0], "a": [1]})), Err(Reason::OrdinalsTaken));
    }

    #[test]
    fn flat_ordinals_are_checked_more_strictly() {
        let listing = |name| json!({"name": name, "ordinals": {"discrete": [1]}});
        let cases = [
            json!({"instances": [listing("a"), listing("b")]}),
            json!({"ordinals": {"ranges": [{"start": 3, "end": 1}]}}),
            json!({"offlineInstances": ["db"]}),
        ];
        for mut spec in cases {
            assert!(names(2, spec.clone(), json!({})).is_ok());
            spec["flatInstanceOrdinal"] = json!(true);
            assert_eq!(names(2, spec, json!({})), Err(Reason::InvalidTemplates));
        }
    }

    #[test]
    fn overlapping_ranges_count_once_and_a_reversed_one_adds_nothing() {
        let ranges = json!([{"start": 2, "end": 4}, {"start": 3, "end": 5}, {"start": 9, "end": 8}]);
        let ordinals: Ordinals = serde_json::from_value(json!({"discrete": [7, 2], "ranges": ranges})).unwrap();
        assert_eq!(ordinals.iter().collect::<Vec<_>>(), [2, 3, 4, 5, 7]);
        assert_eq!(ordinals.gaps().take(4).collect::<Vec<_>>(), [0, 1, 6, 8]);
        assert!(ordinals.has_reversed_range && ordinals.contains(5) && !ordinals.contains(6));
    }

    #[test]
    fn the_widest_range_is_never_spelt_out() {
        let ordinals: Ordinals = serde_json::from_value(json!({"ranges": [{"start": 1, "end": i32::MAX}]})).unwrap();
        assert_eq!(ordinals.count(), 2_147_483_647);
        assert_eq!(ordinals.gaps().collect::<Vec<_>>(), [0]);
    }
}
